"""Settings written as text, for tables and plots."""

from collections.abc import Mapping


def describe_settings(settings: Mapping[str, object]) -> str:
    """Write settings as "name=value, name=value"."""
    return ", ".join(f"{name}={format_setting(value)}" for name, value in settings.items())


def format_setting(value: object) -> str:
    """Write the value of a setting as a user would type it."""
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.12g}" if isinstance(value, float) else str(value)
