"""The Monday email to owners: the week's figures, and what needs attention."""
