"""Quota reads and holds that wait together share a query, and each still gets its own answer."""

from concurrent.futures import ThreadPoolExecutor

from tests.support.servers import row

DAILY = {"name": "daily", "meter": "requests", "window": "day", "per": "member", "amount": 1000}
PLAN = {"meter": "requests", "included": 1000, "enforcement": "hard"}
MEMBERS = ['a"{b},\\', "nil", "zoë", "dev"]


def test_each_of_many_readers_sees_its_own_row_at_once(server):
    teams = [server.new_team(PLAN | {"limits": limits}) for limits in ([], [DAILY], [])]

    def send_and_read(team, member):
        for sent in range(1, 9):
            fields = row(member=member)
            hold = {"request_id": fields["request_id"], "amount": 1, "member": member}
            assert team.ok("POST", "/holds", hold, key=team.key)["expires_at"]
            team.send(fields)
            quota = team.quota(member=member)
            assert (quota["team"], quota["member"], quota["used"]) == (team.name, member, sent)
            assert all(limit["used"] == sent for limit in quota["limits"])
            # Its row is stored, so there is nothing left to set aside.
            assert team.ok("POST", "/holds", hold, key=team.key)["expires_at"] is None

    with ThreadPoolExecutor(12) as pool:
        for done in [pool.submit(send_and_read, team, name) for team in teams for name in MEMBERS]:
            done.result()
    assert [team.quota()["used"] for team in teams] == [32] * 3
