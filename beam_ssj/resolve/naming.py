"""The names of entities: the smallest id, or the name that an earlier run gave.

An earlier name is the id of one of its records. It stays with that record or, if the record is
gone, with the most of the others. So it never clashes with the smallest id of another entity.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.ids import id_ranks
from beam_ssj.join.selection import leaders
from beam_ssj.resolve.tables import arrays, rows_of, starts_of_runs


def claims_of(members: pa.Table, previous: pa.Table) -> pa.Table:
    """Gives, for each of these records that had an entity, its `name`, `name_node` and `root`."""
    rows = rows_of(previous["node"], members["node"])
    claims = previous.select(["name", "name_node"]).filter(rows.is_valid())
    return claims.append_column("root", members["root"].take(rows.drop_null()))


def heirs_of(claims: pa.Table, members: pa.Table) -> tuple[pa.Table, int]:
    """Decides all the claims to some names. `members` has any records with those as their ids.

    Gives a row for each name and root, with the number of `records` and whether it `inherits`,
    and the number of names whose records are now split over several entities.
    """
    shares = claims.group_by(["name", "name_node", "root"]).aggregate([([], "count_all")])
    names, roots, records = arrays(shares, "name_node", "root", "count_all")
    bearers = members["root"].take(rows_of(shares["name_node"], members["node"]))
    may_inherit = np.asarray(pc.equal(bearers, shares["root"]).fill_null(True))
    order = np.lexsort((roots, -records, ~may_inherit, names))
    is_first = starts_of_runs(names[order])
    heirs = shares.take(order).rename_columns({"count_all": "records"})
    splits = len(np.unique(names[order][~is_first]))
    return heirs.append_column("inherits", [is_first & may_inherit[order]]), splits


def entity_names(members: pa.Table, heirs: pa.Table | None) -> tuple[pa.ChunkedArray, int]:
    """Names each record of some whole entities. Also counts those that join earlier ones."""
    names = members["id"].take(leaders(members["root"].to_numpy(), id_ranks(members["id"])))
    if heirs is None:
        return names, 0
    merges = np.count_nonzero(np.unique(heirs["root"].to_numpy(), return_counts=True)[1] > 1)
    heirs = heirs.filter(heirs["inherits"])
    # Of several names, an entity keeps the one that the most of its records had.
    heirs = heirs.take(np.lexsort((id_ranks(heirs["name"]), -heirs["records"].to_numpy())))
    return pc.coalesce(heirs["name"].take(rows_of(members["root"], heirs["root"])), names), int(
        merges
    )
