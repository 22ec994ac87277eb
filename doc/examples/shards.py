"""One rank of a job that indexes shards of documents. The shards are not of one size."""

import os
import time

SHARDS = [40, 40, 160, 40]


def fetch_shard(rank: int) -> list[str]:
    return [f"document {number}" for number in range(SHARDS[rank])]


def index(document: str) -> list[str]:
    time.sleep(0.004)
    return document.split()


def main() -> None:
    for document in fetch_shard(int(os.environ["XTRACE_RANK"])):
        index(document)


main()
