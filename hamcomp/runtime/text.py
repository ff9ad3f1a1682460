"""Formatting of numbers and lists, and sanitising of users' text."""


def sanitize_text(text: object) -> str:
    """Return `text` as one line with no control characters, so that it cannot control a terminal or end a comment."""
    line = str(text)
    return line if line.isprintable() else "".join(character if character.isprintable() else " " for character in line)


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, in the plural unless `count` is 1."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_list(names: list[str], limit: int = 8) -> str:
    """Join the first `limit` of `names`, and count the rest."""
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if len(names) > limit else "")


def format_percent(fraction: float) -> str:
    """Return `fraction` as a percentage that shows a small positive value as nonzero."""
    return f"{100 * fraction:.2g}%" if 0 < fraction < 1e-4 else f"{fraction:.2%}"


def format_byte_size(size: int) -> str:
    """Return `size` bytes in binary units."""
    if size >= 2**70:
        return f"2^{size.bit_length() - 1} bytes"
    power = max(0, size.bit_length() - 1) // 10
    return f"{size / 1024**power:.4g} {['bytes', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'][power]}"
