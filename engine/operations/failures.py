"""Words for the operator about an error of the database or the disk."""


def first_line(error: BaseException) -> str:
    """Returns the error's cause, without the statement and the rows that PostgreSQL quotes after it."""
    return str(getattr(error, "orig", None) or error).partition("\n")[0]
