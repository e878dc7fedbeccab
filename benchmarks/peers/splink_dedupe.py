"""Splink on DuckDB, with a model written for each table: TABLE.csv OUTPUT.csv."""

import sys
from pathlib import Path

import pandas as pd
import splink.comparison_library as cl
from splink import DuckDBAPI, Linker, SettingsCreator, block_on


def exact(column):
    return cl.ExactMatch(column).configure(term_frequency_adjustments=True)


# The comparisons, then the rules for candidates, for the rounds of EM, and for sure matches.
MODELS = {
    "febrl3": (
        [
            cl.NameComparison("given_name"),
            cl.NameComparison("surname"),
            *(
                cl.DamerauLevenshteinAtThresholds(each, [1, 2])
                for each in ("date_of_birth", "soc_sec_id", "postcode")
            ),
            cl.JaroWinklerAtThresholds("address_1"),
            cl.JaroWinklerAtThresholds("suburb"),
            exact("street_number"),
        ],
        [["given_name"], ["surname"], ["date_of_birth"], ["soc_sec_id"], ["postcode"]],
        [["date_of_birth"], ["postcode"]],
        ["soc_sec_id"],
    ),
    "restaurants": (
        [
            cl.JaroWinklerAtThresholds("name"),
            cl.JaroWinklerAtThresholds("address"),
            exact("city"),
            exact("cuisine"),
        ],
        [["substr(name, 1, 3)"], ["substr(address, 1, 4)"]],
        [["name"], ["address"]],
        ["name"],
    ),
    "historical": (
        [
            cl.ForenameSurnameComparison(
                "first_name", "surname", forename_surname_concat_col_name="first_and_surname"
            ),
            cl.DateOfBirthComparison("dob", input_is_string=True),
            cl.PostcodeComparison("postcode_fake"),
            exact("birth_place"),
            exact("occupation"),
        ],
        [
            ["first_name", "surname"],
            ["surname", "dob"],
            ["first_name", "dob"],
            ["postcode_fake", "first_name"],
            ["postcode_fake", "surname"],
            ["dob", "birth_place"],
            ["substr(postcode_fake, 1, 3)", "dob"],
        ],
        [["first_name", "surname"], ["dob"]],
        ["first_name", "surname", "dob"],
    ),
}

source, output = map(Path, sys.argv[1:])
comparisons, candidates, rounds, sure = MODELS[source.stem]
settings = SettingsCreator(
    "dedupe_only",
    unique_id_column_name="id",
    comparisons=comparisons,
    blocking_rules_to_generate_predictions=[block_on(*rule) for rule in candidates],
)
linker = Linker(DuckDBAPI().register(pd.read_csv(source, dtype=str)), settings)
linker.training.estimate_probability_two_random_records_match([block_on(*sure)], recall=0.6)
linker.training.estimate_u_using_random_sampling(max_pairs=1e6, seed=1)
for rule in rounds:
    linker.training.estimate_parameters_using_expectation_maximisation(block_on(*rule))
pairs = linker.inference.predict(threshold_match_probability=0.5)
clusters = linker.clustering.cluster_pairwise_predictions_at_threshold(pairs, 0.5)
clusters.as_pandas_dataframe().rename(columns={"cluster_id": "entity"}).to_csv(output, index=False)
