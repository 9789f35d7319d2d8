"""Help pages without Python's types."""

from typing import Any

from typer.core import TyperArgument, TyperGroup


class PlainHelp(TyperGroup):
    """A group whose commands show no `<bool>` beside a flag, and no `<list[Path]>` beside an argument."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        waiting: list[Any] = [self]
        for command in waiting:
            waiting += getattr(command, "commands", {}).values()
            for parameter in command.get_params(ctx):
                if isinstance(parameter, TyperArgument) or parameter.is_flag:
                    parameter.display_type_rich = lambda ctx: None
        return super().parse_args(ctx, args)
