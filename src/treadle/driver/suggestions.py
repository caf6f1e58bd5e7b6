"""What a mistyped name may have meant. Imported only when there is one."""

from difflib import get_close_matches


def near_names(name: str, known: list[str]) -> list[str]:
    return get_close_matches(name, known)
