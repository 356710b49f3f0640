"""The options that every list of items takes."""

from dataclasses import dataclass
from typing import Annotated, Any

from foldin.cli.options import in_panel
from foldin.cli.output import counted, notice
from foldin.errors import shown
lazy from foldin.data.conditions import parse_boost, parse_max_per, parse_where
lazy from foldin.recommender import Recommender

rule = in_panel("Rules")
Texts = list[str] | None


@dataclass(frozen=True)
class RuleOptions:
    among: Annotated[Texts, rule("--among", "ITEMS", "Only these items, such as 1,50,318.")] = None
    exclude: Annotated[Texts, rule("--exclude", "ITEMS", "Not these items.")] = None
    where: Annotated[
        Texts, rule("--where", "CONDITION", "Such as genres=Comedy, 'price<20' or price=10..20.")
    ] = None
    max_per: Annotated[Texts, rule("--max-per", "DETAIL=N", "Caps a group: brand=2, say.")] = None
    boost: Annotated[
        Texts, rule("--boost", "CONDITION:FACTOR", "Multiplies scores: brand=Acme:2, say.")
    ] = None
    novelty: Annotated[float, rule("--novelty", "0..1", "Favours items that few have had.")] = 0
    diversity: Annotated[float, rule("--diversity", "0..1", "Favours unlike items.")] = 0
    offset: Annotated[int, rule("--offset", "N", "Skips so many, for the next page.")] = 0

    def keywords(self, recommender: Recommender) -> dict[str, Any]:
        """Those that were given, as the library's calls take them."""

        parsers: dict[str, Any] = {
            "among": lambda texts: listed_items(recommender, texts, "--among"),
            "exclude": lambda texts: listed_items(recommender, texts, "--exclude"),
            "where": parse_where,
            "max_per": parse_max_per,
            "boost": parse_boost,
        }
        given = {name: value for name, value in vars(self).items() if value}
        return given | {name: parsers[name](given[name]) for name in parsers.keys() & given}


def listed_items(recommender: Recommender, texts: list[str], flag: str) -> list[str]:
    items = recommender.parse_items(texts)
    mention_unknown(recommender, items, flag)
    return items


def mention_unknown(recommender: Recommender, items: list[str], flag: str) -> None:
    if unknown := [each for each in items if not recommender.knows(item=each)]:
        some = ", ".join(map(shown, unknown[:3])) + (", …" if len(unknown) > 3 else "")
        notice(f"Ignored {counted(len(unknown), 'unknown item')} in {flag}: {some}.")
