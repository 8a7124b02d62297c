"""What a run holds beside numbers, each kind of thing whole in one folder."""
