"""An ESPHome component that seals the states of sensors, and publishes the frames. device/boards.md is the manual."""

import math
from pathlib import Path
from typing import Any

import esphome.codegen as cg
import esphome.config_validation as cv
import esphome.final_validate as fv
from esphome import automation
from esphome.components import binary_sensor, sensor, text_sensor
from esphome.core import CORE
from esphome.helpers import copy_file_if_changed

from .clear_text import refuse_clear_text
from .files import Field, Schema, read_key, read_schemas

MULTI_CONF = True

Config = dict[str, Any]

namespace = cg.esphome_ns.namespace("priviot")
Sealer = namespace.class_("Sealer", cg.PollingComponent)
Frame = cg.std_vector.template(cg.uint8)

LIBRARY = Path(__file__).resolve().parents[2] / "src"
SOURCE_OF_KIND = {
    "integer": sensor.Sensor,
    "float": sensor.Sensor,
    "bool": binary_sensor.BinarySensor,
    "category": text_sensor.TextSensor,
    "text": text_sensor.TextSensor,
}
# A salted frame has this much around its row, at most.
FRAME_OVERHEAD_BYTES = 45
FRAME_BYTES_MAX = 65535
QUEUE_BYTES = 4096


def schema_of(config: Config) -> Schema:
    """The oldest version of the stream, from the key's on, that has every named field."""
    with cv.prepend_path("key_file"):
        key = read_key(config["key_file"])
    with cv.prepend_path("stream_file"):
        schemas = read_schemas(config["stream_file"])[key.schema_version - 1 :]
        if not schemas:
            raise cv.Invalid("This is not the key's stream as it is now. Write it with `priviot stream show --json`.")
    for schema in schemas:
        unknown = {name.lower() for name in config["fields"]} - {field.name.lower() for field in schema.fields}
        if not unknown:
            return schema
    raise cv.Invalid(f"The stream has no field '{min(unknown)}'. Add it with `priviot stream evolve`.", ["fields"])


def presence_bytes(schema: Schema) -> int:
    return math.ceil(sum(field.optional for field in schema.fields) / 8)


def row_bytes(schema: Schema) -> int:
    return presence_bytes(schema) + sum(field.number_bytes + field.text_bytes for field in schema.fields)


def bind_fields(config: Config) -> Config:
    """Turns each name of a sensor into an id of the class that its field needs."""
    schema = schema_of(config)
    names = {name.lower(): name for name in config["fields"]}
    if len(names) < len(config["fields"]):
        raise cv.Invalid("A field is named twice. Case does not tell fields apart.", ["fields"])
    if row_bytes(schema) + FRAME_OVERHEAD_BYTES > FRAME_BYTES_MAX:
        raise cv.Invalid("A row of this stream does not fit in a salted frame.", ["stream_file"])
    bound = {}
    for field in schema.fields:
        name = names.get(field.name.lower())
        if name is None:
            if not field.may_be_missing and field is not schema.time_field:
                raise cv.Invalid(f"'{field.name}' is not optional, so it needs a sensor.", ["fields"])
        elif field.kind == "time":
            raise cv.Invalid("No sensor gives a time. The row's own comes from the clock.", ["fields", name])
        else:
            with cv.prepend_path(["fields", name]):
                bound[name] = cv.use_id(SOURCE_OF_KIND[field.kind])(config["fields"][name])
    return {**config, "fields": bound}


CONFIG_SCHEMA = cv.All(
    cv.Schema(
        {
            cv.GenerateID(): cv.declare_id(Sealer),
            cv.Required("key_file"): cv.file_,
            cv.Required("stream_file"): cv.file_,
            cv.Required("fields"): cv.All(cv.Schema({cv.string: cv.validate_id_name}), cv.Length(min=1)),
            cv.Optional("topic", default="priviot/frames"): cv.Any(None, cv.publish_topic),
            cv.Optional("also_unsealed", default=[]): cv.ensure_list(cv.validate_id_name),
            cv.Optional("on_frame"): automation.validate_automation(single=True),
        }
    ).extend(cv.polling_component_schema("60s")),
    bind_fields,
)


def check_with_other_components(config: Config) -> None:
    full_config = fv.full_config.get()
    if not (config["topic"] and "mqtt" in full_config) and "on_frame" not in config:
        raise cv.Invalid("The frames would go nowhere. Add `mqtt`, or send them from `on_frame`.")
    if schema_of(config).time_field and "time" not in full_config:
        raise cv.Invalid("The stream has a time field, so the board needs a clock. Add `time`, such as `sntp`.")
    sealed_only = [source for source in config["fields"].values() if source.id not in config["also_unsealed"]]
    refuse_clear_text(full_config, sealed_only)


FINAL_VALIDATE_SCHEMA = check_with_other_components


def copy_library() -> None:
    """ESPHome copies only a component's own folder into the build."""
    for path in [*LIBRARY.glob("*.c"), *LIBRARY.glob("*.h")]:
        copy_file_if_changed(path, CORE.relative_src_path("priviot_library", path.name))
    cg.add_build_flag("-DPRIVIOT_PORTABLE")


def exact(number: float) -> Any:
    """ESPHome would write a float of single precision."""
    return cg.RawExpression(float(number).hex())


async def add_field(sealer: Any, field: Field, place: Any, source_id: Any) -> None:
    if field.kind == "time":
        cg.add(sealer.add_clock(place, int(field.scale)))
        return
    source = await cg.get_variable(source_id)
    if field.kind == "integer":
        cg.add(sealer.add_integer(place, source, field.width[0] == "i", exact(field.scale), exact(field.offset)))
    elif field.kind == "float":
        cg.add(sealer.add_float(place, source))
    elif field.kind == "bool":
        cg.add(sealer.add_bool(place, source))
    elif field.kind == "category":
        cg.add(sealer.add_category(place, source, list(field.levels)))
    else:
        cg.add(sealer.add_text(place, source, field.text_bytes))


async def add_fields(sealer: Any, schema: Schema, config: Config) -> None:
    sources = {name.lower(): source for name, source in config["fields"].items()}
    offset = presence_bytes(schema)
    optional_fields = 0
    for field in schema.fields:
        source = sources.get(field.name.lower())
        presence_bit = optional_fields if field.optional else -1
        place = namespace.Place(field.name, offset, field.number_bytes, presence_bit)
        if source or field is schema.time_field:
            await add_field(sealer, field, place, source)
        elif not field.optional:
            cg.add(sealer.add_absent_float(place))
        offset += field.number_bytes + field.text_bytes
        optional_fields += field.optional


async def to_code(config: Config) -> None:
    copy_library()
    schema = schema_of(config)
    # The key is read again here because ESPHome prints the validated configuration.
    record = [cg.RawExpression(hex(byte)) for byte in read_key(config["key_file"]).record]
    sealer = cg.new_Pvariable(config["id"], schema.version, row_bytes(schema))
    await cg.register_component(sealer, config)
    cg.add(sealer.set_first_record(record))
    await add_fields(sealer, schema, config)
    if config["topic"] and "mqtt" in CORE.config:
        # A row with no time of its own is dated on arrival, so only the newest may wait.
        waiting = QUEUE_BYTES // (row_bytes(schema) + FRAME_OVERHEAD_BYTES) if schema.time_field else 1
        cg.add(sealer.publish_on(config["topic"], max(waiting, 1)))
    if "on_frame" in config:
        await automation.build_automation(sealer.get_frame_trigger(), [(Frame, "frame")], config["on_frame"])
