"""Give an existing GLoBES analysis a network's smearing: python smearing_for_globes.py MY_EXPERIMENT.glb

The response has no event classes, so the analysis keeps its rules and needs one more line. AEDL cannot hold
the response's uncertainty among generators, so the response is taken as known.
"""

import sys
from pathlib import Path

import nuosc_dnn as nd

mine = Path(sys.argv[1]).absolute()
improved = nd.load_experiment(mine).with_response(nd.response("best_unclassed")).with_known_response()
nd.write_aedl(improved, "network")

# GLoBES finds the files that this includes once their folder is in GLB_PATH.
updated = Path("network/mine.glb")
updated.write_bytes(mine.read_bytes() + b'\ninclude "drop_in.inc"\n')

print(nd.rates(improved))
print(nd.rates(nd.load_experiment(updated, search_path=[mine.parent])))
