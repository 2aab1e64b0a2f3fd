"""A worker without fencing, to show that the checker notices. The product has no such switch.

Every lease counts as good for ever, and a result overwrites whatever is stored.
"""

from benchmarks import stand_in
from deskfarm.core.records import Result
from deskfarm.ledger import scripts
from deskfarm.store.archive import Archive

_ANY_LEASE_IS_GOOD = """
leased = function(run, id, attempt)
  local entry = read(run, id)
  if entry then entry.attempt = attempt end
  return entry
end
verbs.beat = (function(fenced)
  return function()
    local news = fenced()
    for attempt, word in pairs(news) do news[attempt] = word ~= 'revoked' and word or nil end
    return news
  end
end)(verbs.beat)
"""


def _overwrite(archive: Archive, run: str, result: Result, commit=Archive.commit) -> Result:  # noqa: ANN001
    archive._store.delete(f"runs/{run}/results/{result.id}.json")
    return commit(archive, run, result)


if __name__ == "__main__":
    scripts._DISPATCH = _ANY_LEASE_IS_GOOD + scripts._DISPATCH
    Archive.commit = _overwrite
    stand_in.main()
