import shutil
from pathlib import Path
from tempfile import mkdtemp

import click

from regretd.local.broker import DEFAULT_VERSION
from regretd.streaming.warming import warm_up
from tests.campaign.campaign import LONG, SHORT, Campaign


@click.command()
@click.option("--short", is_flag=True, help="Each kind of worker fault once, as in the tests.")
@click.option("--kafka-version", default=DEFAULT_VERSION, show_default=True)
@click.option("--seed", default=0, help="Seeds the traffic and the faults, but not their timing.")
def main(short, kafka_version, seed):
    """Check the guarantee under faults, with three workers and three brokers on this machine."""
    warm_up()
    folder = Path(mkdtemp(prefix="regretd-campaign-"))
    print(f"Logs and data are in {folder}, and stay there if the campaign fails.")
    faults, counts = Campaign(**SHORT if short else LONG, seed=seed, version=kafka_version).run(folder)
    shutil.rmtree(folder)
    print(f"Passed on Kafka {kafka_version}: nothing lost, repeated, reordered or taken back.")
    for title, counted in (("faults", faults), ("events", counts)):
        print(f"{counted.total():,} {title}:", ", ".join(f"{count:,} {name}" for name, count in counted.most_common()))


if __name__ == "__main__":
    main()
