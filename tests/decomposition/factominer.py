"""Our tables against the stored outputs of FactoMineR, for tests and benchmarks."""

import numpy as np
import pandas as pd

from sklearn_omics import MultipleFactorAnalysis, join_blocks
from sklearn_omics.datasets import load_cohort


def read(folder, name):
    return pd.read_csv(folder / f"{name}.tsv", sep="\t")


def largest_errors(expected, ours):
    """Compare stacked reference rows with our tables, output by output."""
    errors = {}
    for output, rows in expected.groupby("output"):
        values = rows.set_index("name").filter(like="dim")
        errors[output] = np.abs(
            ours[output].loc[values.index].to_numpy() - values.to_numpy()
        ).max()
    return errors


def glioma(reference, case):
    """Return the mean-filled table, its fitted rows, their weights and the modules."""
    folder, data = reference / "reference/mfa", load_cohort("glioma")
    samples = read(folder, "samples").set_index("sample")
    blocks = {"cgh": data.cgh, "expression": data.expression}
    X = join_blocks({name: block.loc[samples.index] for name, block in blocks.items()})
    fitted = (samples["held_out"] == 0) | (case == "paper")
    X = X.fillna(X[fitted].mean()).copy().assign(**{"who:who": data.clinical["who"]})
    modules = {
        row.module: [f"{row.block}:{name}" for name in row.features.split(",")]
        for row in read(folder, "modules").itertuples()
    }
    return X, fitted, samples["weight"][fitted], modules


def mfa_errors(case, reference):
    X, fitted, weights, modules = glioma(reference, case)
    if case == "mixed":
        mfa, extra = MultipleFactorAnalysis(scale={"cgh": False}), None
    else:
        mfa, weights = MultipleFactorAnalysis(supplementary="who"), None
        extra = {name: X[columns] for name, columns in modules.items()}
    mfa.fit(X[fitted], sample_weight=weights)
    tables = mfa.tables(X[fitted], supplementary=extra, sample_weight=weights)

    def flat(table):
        names = table.index.map(
            lambda key: key if isinstance(key, str) else ".".join(key)
        )
        return table.set_axis(names.str.removeprefix("who:who="))

    def axes(table):
        table = table.reindex(tables.partial_axes.index, fill_value=0)
        return table.set_axis([f"Dim{axis + 1}.{block}" for block, axis in table.index])

    ours = {
        "ind$contrib": tables.row_contributions,
        "ind$within.inertia": tables.within_inertia,
        "quanti.var$coord": tables.feature_coordinates.iloc[:432],
        "quanti.var$cor": tables.feature_correlations.iloc[:432],
        "quanti.var$contrib": tables.feature_contributions,
        "group$contrib": tables.block_contributions,
        "group$correlation": tables.block_correlations,
        "inertia.ratio": tables.inertia_ratio.to_frame("all").T,
        "partial.axes$cor": axes(tables.partial_axes),
        "partial.axes$contrib": axes(tables.partial_axes_contributions),
        "quali.var$contrib": flat(tables.category_contributions),
    }
    every_row = mfa.tables(X)
    for suffix in ("", ".sup"):
        ours |= {
            f"ind{suffix}$coord": every_row.row_coordinates,
            f"ind{suffix}$cos2": every_row.row_cos2,
            f"ind{suffix}$coord.partiel": flat(every_row.partial_points),
            f"group$coord{suffix}": tables.block_coordinates,
            f"group$cos2{suffix}": tables.block_cos2,
            f"quali.var{suffix}$coord": flat(tables.category_coordinates),
            f"quali.var{suffix}$cos2": flat(tables.category_cos2),
            f"quali.var{suffix}$v.test": flat(tables.category_v_tests),
            f"quali.var{suffix}$coord.partiel": flat(tables.category_partial_points),
        }
    folder = reference / "reference/mfa"
    errors = largest_errors(read(folder, f"{case}_axes"), ours)

    spectrum = read(folder, f"{case}_eigenvalues")
    errors["eigenvalues"] = np.abs(mfa.spectrum_ - spectrum["eigenvalue"]).max()
    percent = 100 * mfa.explained_variance_ratio_
    errors["percent"] = np.abs(percent - spectrum["percent"][:5]).max()
    own = read(folder, f"{case}_group_eigenvalues").set_index("group").iloc[:, 0]
    errors["block eigenvalues"] = np.abs(
        tables.block_eigenvalues[own.index] - own
    ).max()
    links = read(folder, f"{case}_lg_rv").set_index(["group_a", "group_b"])
    for name, table in {"Lg": tables.lg, "RV": tables.rv}.items():
        errors[name] = np.abs(
            table.stack().loc[links.index].to_numpy() - links[name]
        ).max()
    return pd.Series(errors).fillna(np.inf)


def module_errors(reference):
    X, _, _, modules = glioma(reference, "paper")
    mfa = MultipleFactorAnalysis(supplementary="who").fit(X)
    expected = read(reference / "reference/mfa", "paper_axes")
    expected = expected[expected["name"].isin(modules)]
    table = pd.concat(
        mfa.project_gene_sets(
            X,
            {
                name: columns
                for name, columns in modules.items()
                if name.startswith(block)
            },
            block=block,
            min_size=1,
            n_random=0,
        )
        for block in ("cgh", "expression")
    )
    assert len(table) == 30
    ours = {
        "group$coord.sup": table.filter(regex=r"mfa\d$"),
        "group$cos2.sup": table.filter(like="cos2"),
    }
    return max(largest_errors(expected[expected["output"].isin(ours)], ours).values())
