"""Column types that take the same values in SQLite and in PostgreSQL."""

from sqlalchemy import BigInteger, Dialect, Integer, Text, TypeDecorator

# SQLite's integers have 64 bits already, and only this spelling makes a key count up.
INTEGER = BigInteger().with_variant(Integer(), "sqlite")


class AnyText(TypeDecorator[str]):
    """PostgreSQL's text cannot hold a NUL."""

    impl, cache_ok = Text, True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd")
