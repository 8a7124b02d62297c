"""What plugins may import besides `stepwell` itself. docs/plugins.md lists the modules."""
