"""The example rigs of config/emulated, on free ports and with their files in a temporary folder."""

import json
import socket
import tomllib
from contextlib import ExitStack
from pathlib import Path

from smartair.rig import settings
from smartair.settings import Document

EXAMPLES = Path(__file__).parents[2] / "config" / "emulated"
NAMES = "robot", "traverse", "modbus-campaign", "operator-campaign"
FULL_WIND_RPM = 30  # which the fans reach in 0.3 s
ROLE_KEYS = {
    "scanner": settings.ScannerTable.model_fields,
    "mover": settings.MoverTable.model_fields,
    "fans": settings.FansTable.model_fields,
    "terrain": settings.TerrainTable.model_fields,
    "records": settings.DeviceTable.model_fields,
}


def example_rig(name, folder, **changes):
    """Writes `folder`/rig.toml. Each change is merged into the table of its name, unless it names
    another driver: then it keeps only the role's own keys. None removes a table or a key."""
    rig = tomllib.loads((EXAMPLES / f"{name}.toml").read_text())
    rig["simulation"]["fan_speed_rpm"] = FULL_WIND_RPM
    tables = [table for table in rig.values() if isinstance(table, dict)]
    with ExitStack() as stack:
        for table in tables:
            for key in [key for key in table if key.endswith("_port")]:
                table[key] = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
    for table in tables:
        if calibration := table.get("calibration"):
            table["calibration"] = str((EXAMPLES / calibration).resolve())
        # On a busy machine, the tests' one loop stalls for longer than a rig would allow.
        if table.get("driver") in ("leadshine", "abb", "terrain-modbus"):
            table["timeout_s"] = 1
        if table.get("driver") == "universal-robots":
            table["reaction_time_s"] = 1
    for key, change in changes.items():
        rig[key] = _merge(key, rig.get(key, {}), change) if isinstance(change, dict) else change
    path = Path(folder) / "rig.toml"
    path.write_text("\n".join(_pairs(rig)))
    return Document.read(path)


def _merge(role, table, change):
    if change.get("driver", table.get("driver")) != table.get("driver"):
        table = {key: value for key, value in table.items() if key in ROLE_KEYS[role]}
    return table | change


def _pairs(table):
    return [f"{key} = {_toml(value)}" for key, value in table.items() if value is not None]


def _toml(value):
    if isinstance(value, dict):
        return f"{{ {', '.join(_pairs(value))} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value)
