"""Reads the dashboard's tables."""


def column(page, table, number):
    """The cells of a column, counted from 1."""
    return page.get_by_role("table", name=table).locator(f"tbody td:nth-child({number})")
