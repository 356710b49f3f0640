"""What Typer lacks: groups of options that commands share, and arguments that start with "-"."""

import functools
import inspect
import re
from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Any, get_type_hints

from typer.core import TyperCommand, TyperGroup, TyperOption


def with_groups_spread(command: Callable[..., None]) -> Callable[..., None]:
    """The command with each dataclass parameter replaced by that class's fields."""
    groups: dict[str, dict[str, inspect.Parameter]] = {}
    parameters = _parameters(command)
    spread = []
    for name, parameter in parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = _parameters(parameter.annotation)
            spread += [each.replace(name=f"{name}_{each.name}") for each in groups[name].values()]
        else:
            spread.append(parameter)

    @functools.wraps(command)
    def gathering(**values: Any) -> None:
        for name, fields in groups.items():
            gathered = {field: values.pop(f"{name}_{field}") for field in fields}
            values[name] = parameters[name].annotation(**gathered)
        command(**values)

    gathering.__signature__ = inspect.Signature(spread)  # type: ignore[attr-defined]
    gathering.__annotations__ = {each.name: each.annotation for each in spread}
    return gathering


def _parameters(function: Any) -> dict[str, inspect.Parameter]:
    hints = get_type_hints(function, include_extras=True)
    return {
        name: each.replace(kind=each.KEYWORD_ONLY, annotation=hints[name])
        for name, each in inspect.signature(function).parameters.items()
    }


class _BareFlags:
    """Help shows "<bool>" beside a flag, as if it took a value."""

    def get_params(self, ctx: Any) -> list[Any]:
        parameters: list[Any] = super().get_params(ctx)  # type: ignore[misc]
        for each in parameters:
            if isinstance(each, TyperOption) and each.is_flag:
                each.metavar = ""
        return parameters


class Group(_BareFlags, TyperGroup):
    pass


class Command(_BareFlags, TyperCommand):
    """Takes a rating such as -2.5 or an id such as -x7 as an argument, where one is still due."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        values_taken: dict[str, int] = {}
        places = 0.0
        for each in self.get_params(ctx):
            if isinstance(each, TyperOption):
                flags = (*each.opts, *each.secondary_opts)
                values_taken |= dict.fromkeys(flags, 0 if each.is_flag else each.nargs)
            else:
                places += each.nargs if each.nargs > 0 else float("inf")

        options: list[str] = []
        arguments: list[str] = []
        words = iter(args)
        for word in words:
            joined_number = re.fullmatch(r"-\w\d+", word) and word[:2] in values_taken  # -n5
            if word == "--":
                arguments += words
            elif word in values_taken:
                values = [value for _, value in zip(range(values_taken[word]), words, strict=False)]
                options += [word, *values]
                if len(values) < values_taken[word]:
                    return super().parse_args(ctx, options)  # which names the missing value
            elif word.startswith("--") or joined_number or len(arguments) >= places:
                (options if word.startswith("-") else arguments).append(word)
            else:
                arguments.append(word)
        return super().parse_args(ctx, [*options, "--", *arguments])
