"""Text, numbers and missing values as people type them."""

from collections.abc import Collection

from .extras import from_extra

with from_extra("tables"):
    import polars as pl

MISSING = (
    *("", "?", "na", "n/a", "nan", "null"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
)
MISSING_NUMBER = ("-", "--", "–", "—", ".", "..", "none", "n.a.", "<na>", "nat", "\\n")
NO_VALUE = frozenset(MISSING + MISSING_NUMBER)
_NUMBER = (
    r"^[-+]?(?:[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+"
    r"|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}|\d*)"
    r"(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?$"
)
_SYMBOL = r"\p{Sc}|%|(?i:vn[dđ]|đ)$"


def tidy(text: pl.Series) -> pl.Series:
    """Text without padding, odd spaces, accents typed apart, or an apostrophe before a formula."""
    if text.str.contains(r"""[^ -~]|^ +"|^'""").any():
        text = (
            text.str.normalize("NFC")
            .str.replace_all(r"[\x00\u200b\ufeff]", "")
            .str.replace_all(r"\p{Zs}", " ")
            .str.replace(r'^ +"(.*)" *$', "$1")
            .str.replace(r"^'(\s*[-+=@])", "$1")
        )
    return text.str.strip_chars()


def is_missing(text: pl.Series, words: Collection[str]) -> pl.Series:
    return text.str.to_lowercase().is_in(list(words)).fill_null(True)


def read_numbers(text: pl.Series, mark: str) -> tuple[pl.Series, pl.Series]:
    """The numbers that have `mark` before their decimals, and the rows that hold something else."""
    plain = text if mark == "." else text.str.replace_many([".", ","], ["x", "."])
    numbers = plain.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count():
        return without_nan(numbers), pl.Series(dtype=pl.UInt32)
    rows = (numbers.is_null() & text.is_not_null()).arg_true()
    rest = tidy(text.gather(rows)).str.normalize("NFKC")
    missing = is_missing(rest, NO_VALUE)
    if rest.str.extract(f"({_SYMBOL})").drop_nulls().n_unique() == 1:  # dollars are not euros
        rest = rest.str.replace(rf"\s*(?:{_SYMBOL})\s*", "")
    rest = rest.str.replace(r"^\((.*)\)$", "-$1").str.replace("−", "-")
    rest = rest.str.replace(r"^(.*[.,]\d+)-$", "-$1")  # as ledgers have it; 5- may be a grade
    group = "," if mark == "." else "."
    rest = rest.set(~rest.str.contains(_NUMBER.format(mark=mark, group=group)), None)
    found = rest.str.replace_all(f"[{group} '’]", "").str.replace(",", ".")
    found = found.cast(pl.Float64, strict=False)
    return without_nan(numbers.scatter(rows, found)), rows.filter(found.is_null() & ~missing)


def without_nan(numbers: pl.Series) -> pl.Series:
    return numbers.fill_nan(None) if numbers.is_nan().any() else numbers


def are_codes(text: pl.Series) -> bool:
    """Postal codes and account numbers, but not hours or months such as 07."""
    maybe = (text < "!") | ((text >= "00") & (text < "1"))
    return maybe.any() and bool(text.filter(maybe).str.contains(r"^\s*0\d{2,}\s*$").any())
