from argparse import Namespace

from ballsight.doctor import examine


def main(options: Namespace) -> int:
    failed = False
    for verdict, subject, text in examine(options):
        print(f"{verdict:5s}{subject:12s}{text}", flush=True)
        failed |= verdict == "FAIL"
    return int(failed)
