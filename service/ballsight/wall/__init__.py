"""Wall practice: where each ball meets a marked wall, and a report of it."""
