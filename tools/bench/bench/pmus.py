"""The PMUs that Linux shows on Sapphire Rapids, as the files of their sysfs folders."""

from collections.abc import Mapping

Files = dict[str, str]

FIXED_TYPES = {"software": 1, "tracepoint": 2, "cpu": 4, "breakpoint": 5}
FIRST_DYNAMIC_TYPE = 10


def _formats(**fields: str) -> Files:
    """Bit ranges are in `config` unless they name another word."""
    return {
        f"format/{name}": bits if ":" in bits else f"config:{bits}" for name, bits in fields.items()
    }


def _events(codes: Mapping[str, int], scale: str = "", unit: str = "") -> Files:
    """A code is the umask and the event number, as in `config`."""
    files = {}
    for name, code in codes.items():
        umask = f",umask={code >> 8:#x}" if code >> 8 else ""
        files[f"events/{name}"] = f"event={code & 0xFF:#x}{umask}"
        if scale:
            files |= {f"events/{name}.scale": scale, f"events/{name}.unit": unit}
    return files


_SELECTORS = _formats(event="0-7", umask="8-15", edge="18", inv="23")
_TOPDOWN = "retiring,bad-spec,fe-bound,be-bound,heavy-ops,br-mispredict,fetch-lat,mem-bound"
CORE = (
    _SELECTORS
    | _formats(pc="19", cmask="24-31", offcore_rsp="config1:0-63")
    | _formats(ldlat="config1:0-15", frontend="config1:0-23")
    | _events({"cpu-cycles": 0x3C, "instructions": 0xC0, "ref-cycles": 0x013C, "slots": 0x0400})
    | _events({"branch-instructions": 0xC4, "branch-misses": 0xC5})
    | _events({"cache-references": 0x4F2E, "cache-misses": 0x412E})
    | _events({f"topdown-{name}": n << 8 for n, name in enumerate(_TOPDOWN.split(","), 0x80)})
    | {"caps/pmu_name": "sapphire_rapids", "caps/max_precise": "3"}
)
MSR = _formats(event="0-63") | _events({"tsc": 0, "aperf": 1, "mperf": 2, "pperf": 3, "smi": 4})
POWER = _formats(event="0-7") | _events(
    {"energy-pkg": 2, "energy-ram": 3}, "2.3283064365386962890625e-10", "Joules"
)
CORE_STATES = _formats(event="0-63") | _events({"c1-residency": 0, "c6-residency": 2})
PACKAGE_STATES = _formats(event="0-63") | _events({"c2-residency": 0, "c6-residency": 2})

UNCORE = _SELECTORS | _formats(umask="8-15,32-55", thresh="24-31")
UNCORE_EXTRAS = {
    "cha": _formats(umask="8-15,32-63", tid_en="16", filter_tid="config1:0-9"),
    "iio": _formats(umask="8-15", thresh="24-35", ch_mask="36-47", fc_mask="48-50"),
    "imc": _events({"clockticks": 0x01})
    | _events({"cas_count_read": 0xCF05, "cas_count_write": 0xF005}, "6.103515625e-5", "MiB"),
}


def describe(boxes: Mapping[str, int], each_socket: str, each_core: str) -> dict[str, Files]:
    """The files of every PMU, given the CPU lists that name one CPU of each socket and core."""
    per_socket = {"cpumask": each_socket}
    pmus: dict[str, Files] = {name: {} for name in FIXED_TYPES} | {
        "cpu": CORE,
        "msr": MSR,
        "power": POWER | per_socket,
        "cstate_core": CORE_STATES | {"cpumask": each_core},
        "cstate_pkg": PACKAGE_STATES | per_socket,
        "uncore_pcu": UNCORE | per_socket,
    }
    for kind, count in boxes.items():
        files = UNCORE | UNCORE_EXTRAS.get(kind, {}) | per_socket
        pmus |= {f"uncore_{kind}_{box}": files for box in range(count)}
    return {
        name: files | {"type": str(FIXED_TYPES.get(name, dynamic_type))}
        for dynamic_type, (name, files) in enumerate(pmus.items(), FIRST_DYNAMIC_TYPE)
    }
