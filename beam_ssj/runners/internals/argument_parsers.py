"""The flags of an argument parser. argparse has no public way to list them."""

import argparse

from beam_ssj.runners.internals.checks import require_attributes

require_attributes(argparse.ArgumentParser(), "_option_string_actions", "_action_groups")
require_attributes(argparse.ArgumentParser().add_argument_group(), "_group_actions")
require_attributes(argparse, "_AppendAction")


def flags_of(parser: argparse.ArgumentParser) -> dict[str, argparse.Action]:
    """Maps each spelling of a flag, such as "--input", to its action."""
    return dict(parser._option_string_actions)


def groups_of(parser: argparse.ArgumentParser) -> list[tuple[str, list[argparse.Action]]]:
    """Lists each group's title and actions."""
    return [(str(group.title), list(group._group_actions)) for group in parser._action_groups]


def is_repeatable(action: argparse.Action) -> bool:
    return isinstance(action, argparse._AppendAction)
