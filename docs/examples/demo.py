"""Score three published replications and a million simulated studies through a real server."""

import json
import subprocess
import sys
import time

import numpy as np

import evidax
from evidax_service import Client

STUDIES = 1_000_000


def replications(client):
    t = [0.11, -1.57, -0.29]
    two_sided, greater = client.ttest(t, 50), client.ttest(t, 50, alternative="greater")
    print("Morey and Wagenmakers (2014), Table 1: three replications, n = 50\n")
    print("replication      t   two-sided BF10   one-sided BF10")
    for number, row in enumerate(zip(t, two_sided.bf10, greater.bf10, strict=True), 1):
        print("{:>11} {:>6.2f} {:>16.4f} {:>16.4f}".format(number, *row))


def simulation(client):
    rng = np.random.default_rng(0)
    n = np.round(np.exp(rng.uniform(np.log(8), np.log(5000), STUDIES)))
    t = rng.normal(rng.normal(0, 0.3, STUDIES) * n**0.5) / (rng.chisquare(n - 1) / (n - 1)) ** 0.5
    start = time.perf_counter()
    result = client.ttest(t, n, prior=evidax.Cauchy(2**-0.5))
    print(f"\n{STUDIES:,} simulated studies, scored in {time.perf_counter() - start:.2f} s:")
    print(f"  {np.mean(result.bf10 > 3):.0%} support an effect (BF10 > 3)")
    print(f"  {np.mean(result.bf10 < 1 / 3):.0%} support the null (BF10 < 1/3)")


def wait_until_serving(server):
    for line in server.stderr:
        if '"event": "serving"' in line:
            return json.loads(line)["address"]
    sys.exit("The server did not start; `evidax serve` will say why.")


serve = [sys.executable, "-m", "evidax_service", "serve", "--port", "0", "--analyses", "ttest"]
with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
    try:
        with Client(wait_until_serving(server)) as client:
            replications(client)
            simulation(client)
    finally:
        server.terminate()
        server.communicate()
