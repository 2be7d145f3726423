"""From decoded rows to their outcomes."""

from truetally_core.rows import Rejection, Row
from truetally_server.auth.credentials import Credential
from truetally_server.ingest.flush import StaleTeam
from truetally_server.ingest.records import UnknownMembers, book_batch
from truetally_server.ingest.report import Report, report_of
from truetally_server.service import Service


async def ingest_rows(
    service: Service, credential: Credential, rows: list[Row] | list[Row | Rejection]
) -> Report:
    """Returns only once every accepted row is committed."""
    now = service.clock()
    teams = service.teams
    team = teams.by_id.get(credential.team_id) or await teams.load(credential.team_id)
    while True:
        try:
            batch = book_batch(team, credential.member, rows, now, service.settings.retention_days)
            return report_of(batch, await service.writer.submit(batch) if batch.records else {})
        except UnknownMembers as unknown:
            await teams.enrol(team, unknown.names)
        except StaleTeam:
            team = await teams.load(team.id)
