"""`truetally problems`."""

import click

from truetally_cli.admin.shown import moment
from truetally_cli.connection import Api, pass_api, path
from truetally_cli.display import json_option, print_json, say
from truetally_core.wording import counted


@click.command()
@click.argument("team", required=False)
@json_option
@pass_api
def command(api: Api, team: str | None, as_json: bool) -> None:
    """List a team's recent rejections and conflicts, newest first.

    A sender that does not read its answers never learns of these.
    """
    problems = list(api.items(path("teams", api.team(team), "problems")))
    if as_json:
        print_json(problems)
        return
    if not problems:
        say("No recent rejections or conflicts.")
    for problem in problems:
        count = counted(problem["count"], "request" if problem["outcome"] == "refused" else "row")
        outcome = "in conflict" if problem["outcome"] == "conflict" else problem["outcome"]
        field = f"{problem['field']}: " if problem["field"] else ""
        last_id = f", id {problem['last_request_id']}" if problem["last_request_id"] else ""
        say(f"{count} {outcome} ({problem['code']}), sent with {problem['key_id']}", "bold")
        say(f"  {field}{problem['detail']}")
        say(f"  Last at {moment(problem['last_at'])} UTC{last_id}", "dim")
