"""Call records: what each call did, kept in SQLite or PostgreSQL."""
