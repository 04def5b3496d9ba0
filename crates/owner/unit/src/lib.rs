//! Which units are the same, and which convert. Only those listed here convert, and only within
//! their quantity: a dimension alone would turn torque into energy, or read `C` as coulombs.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{LazyLock, Mutex, PoisonError},
};

use priviot_error::{Code, Error};
pub use priviot_learn::Conversion;

/// A line for each quantity. Each unit has its usual spelling first, then its others, and after `=`
/// its name in fend, which knows the factors, if that is not the first. Where fend lacks a unit,
/// as with `VA` and `ppm`, one with the same ratio to the rest of its line stands in.
const QUANTITIES: &str = "\
°C C degC Cel celsius ℃, °F F degF [degF] fahrenheit ℉, K kelvin °K degK
Pa pascal, hPa, kPa, MPa, bar, mbar = millibar, psi, atm, mmHg, inHg
V volt volts, mV, kV, µV = microvolt
A amp amps, mA, µA = microampere, kA
Ah, mAh
W watt watts, mW, kW, MW, GW
VA = W, kVA = kW
J joule, kJ, MJ, GJ, Wh W.h = W h, kWh kW.h = kW h, MWh = MW h, GWh = GW h
Ω ohm ohms = ohm, kΩ kohm = kiloohm, MΩ Mohm = megaohm
Hz hertz, kHz, MHz, GHz
rpm RPM r/min
N, kN
Nm N.m N·m
g gram grams, mg, µg = microgram, kg, lb lbs = pound, tonne tonnes
m meter meters metre metres, mm, cm, km, µm = micrometer, ft feet, in inch inches = inch, mi mile miles = mile
m² = m^2, cm² = cm^2, km² = km^2, ha = hectare, ft² = ft^2
m³ = m^3, L l liter liters litre litres = liter, mL ml = milliliter, ft³ = ft^3
m/s, km/h kph kmh, mph mi/h = mile/h, knot knots
mm/h mm/hr, in/h in/hr = inch/h
m/s² = m/s^2
L/s l/s = liter/s, L/min l/min = liter/min, L/h l/h = liter/h, mL/min ml/min = milliliter/min, \
mL/h ml/h = milliliter/h, m³/s = m^3/s, m³/h = m^3/h
W/m² = W/m^2, kW/m² = kW/m^2
µg/m³ = microgram/m^3, mg/m³ = mg/m^3, g/m³ = g/m^3, kg/m³ = kg/m^3, µg/L ug/l = microgram/liter, \
mg/L mg/l = mg/liter, mg/dL mg/dl = mg/deciliter, g/L g/l = g/liter, g/dL g/dl = g/deciliter
mol/L mol/l = mol/liter, mmol/L mmol/l = millimole/liter, µmol/L umol/l = micromole/liter
S/m, mS/cm = millisiemens/cm, µS/cm = microsiemens/cm
ppm PPM = micrometer, ppb = nanometer
% %RH percent
lx lux
° deg degree degrees = degree, rad = radian
s sec second seconds, ms, µs = microsecond, min minute minutes, h hr hour hours";

struct Known {
    quantity: usize,
    spellings: Vec<&'static str>,
    in_fend: &'static str,
}

static KNOWN: LazyLock<Vec<Known>> = LazyLock::new(|| {
    let known = |quantity, text: &'static str| {
        let spellings = Vec::from_iter(text.split(' ').take_while(|word| *word != "="));
        let in_fend = text.split_once(" = ").map_or(spellings[0], |(_, name)| name);
        Known { quantity, spellings, in_fend }
    };
    let lines = QUANTITIES.lines().enumerate();
    lines.flat_map(|(number, line)| line.split(", ").map(move |text| known(number, text))).collect()
});

/// Without what mere typography changes.
fn plain(unit: &str) -> String {
    let letter = |letter| match letter {
        'µ' | 'μ' => 'u',
        '²' => '2',
        '³' => '3',
        'º' | '˚' => '°',
        '\u{2126}' => 'Ω',
        other => other,
    };
    unit.chars().filter(|letter| !letter.is_whitespace() && *letter != '^').map(letter).collect()
}

/// Case tells `mW` from `MW`, and `Nm` from `nm`, so it is ignored only in longer names with no `m`.
fn key(unit: &str) -> String {
    let plain = plain(unit);
    let has_sure_case = plain.chars().count() > 2 && !plain.contains(['m', 'M']);
    if has_sure_case { plain.to_lowercase() } else { plain }
}

/// An index into [`KNOWN`].
fn find(unit: &str) -> Option<usize> {
    static PLACES: LazyLock<HashMap<String, usize>> = LazyLock::new(|| {
        let keys = |(place, known): (usize, &'static Known)| {
            known.spellings.iter().map(move |spelling| (key(spelling), place))
        };
        KNOWN.iter().enumerate().flat_map(keys).collect()
    });
    PLACES.get(&key(unit)).copied()
}

/// The same for all spellings of one unit.
pub fn usual_spelling(unit: &str) -> String {
    find(unit).map_or_else(|| plain(unit), |place| KNOWN[place].spellings[0].into())
}

/// None if there is no certain one. A value with no unit is taken to have the other's.
pub fn conversion(from: Option<&str>, to: Option<&str>) -> Option<Conversion> {
    match from.zip(to) {
        Some((from, to)) if from != to && usual_spelling(from) != usual_spelling(to) => {
            between(find(from)?, find(to)?)
        }
        _ => Some(Conversion::NONE),
    }
}

/// Into each other unit of the same quantity, by its usual spelling.
pub fn alternatives(unit: &str) -> BTreeMap<String, Conversion> {
    let alternative =
        |(to, known): (usize, &Known)| Some((known.spellings[0].into(), between(find(unit)?, to)?));
    KNOWN.iter().enumerate().filter_map(alternative).collect()
}

/// For a field that has no [`conversion`]. `places` say where it has each of the two units.
pub fn conflict(name: &str, units: [Option<&str>; 2], places: [&str; 2], hint: &str) -> Error {
    let [one, other] = units.map(Option::unwrap_or_default);
    let [here, there] = places;
    let cause = format!(
        "{name:?} is in {one:?} {here} and in {other:?} {there}, with no certain factor between them"
    );
    Code::BadInput.error(cause, hint)
}

fn between(from: usize, to: usize) -> Option<Conversion> {
    type Found = BTreeMap<(usize, usize), Option<Conversion>>;
    static FOUND: Mutex<Found> = Mutex::new(BTreeMap::new());
    if KNOWN[from].quantity != KNOWN[to].quantity {
        return None;
    }
    let mut found = FOUND.lock().unwrap_or_else(PoisonError::into_inner);
    *found.entry((from, to)).or_insert_with(|| calculate(KNOWN[from].in_fend, KNOWN[to].in_fend))
}

/// In rational arithmetic, so that both numbers are rounded only once.
fn calculate(from: &str, to: &str) -> Option<Conversion> {
    let image = |value: u8| format!("(((({value}) ({from})) to ({to})) / (1 ({to})))");
    let evaluate = |expression: String| {
        let question = format!("@noapprox (({expression}) to unitless) to 40 dp");
        let answer = fend_core::evaluate(&question, &mut fend_core::Context::new()).ok()?;
        answer.get_main_result().parse().ok()
    };
    let scale = evaluate(format!("{} - {}", image(1), image(0)))?;
    Some(Conversion { scale, offset: evaluate(image(0))? })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn convert(value: f64, from: &str, to: &str) -> Option<f64> {
        Some(conversion(Some(from), Some(to))?.apply(value))
    }

    #[test]
    fn values_convert_to_the_numbers_that_people_would_write() {
        for (value, from, expected, to) in [
            (69.8, "°F", 21.0, "degC"),
            (32.018, "degF", 0.01, "Cel"),
            (-40.0, "C", -40.0, "F"),
            (293.25, "K", 20.1, "℃"),
            (1.62, "kW", 1_620.0, "W"),
            (1.0, "KWH", 3.6, "MJ"),
            (1_013.25, "mbar", 1.0, "atm"),
            (1.0, "psi", 6_894.757_293_168_4, "Pa"),
            (36.0, "km/h", 10.0, "m/s"),
            (1.0, "mph", 1.609_344, "km/h"),
            (1.0, "knots", 1.852, "km/h"),
            (1.0, "lb", 453.592_37, "g"),
            (0.1, "in", 2.54, "mm"),
            (90.0, "mg/dl", 0.9, "g/L"),
            (1_500.0, "ug/m^3", 1.5, "mg/m³"),
            (6.0, "m3/h", 100.0, "l/min"),
            (1.0, "mS/cm", 0.1, "S/m"),
            (2.0, "ppm", 2_000.0, "ppb"),
            (1.0, "Ah", 1_000.0, "mAh"),
            (0.1 + 0.2, "counts", 0.1 + 0.2, "counts "),
        ] {
            assert_eq!(convert(value, from, to), Some(expected), "{from} to {to}");
        }
        assert!(convert(f64::NAN, "°F", "°C").unwrap().is_nan());
    }

    #[test]
    fn no_factor_is_guessed() {
        for (from, to) in [
            ("mg/dL", "mmol/L"),
            ("Nm", "J"),
            ("Nm", "nm"),
            ("VA", "W"),
            ("%", "ppm"),
            ("ms", "mS"),
            ("mw", "W"),
            ("rpm", "Hz"),
            ("t", "kg"),
            ("EUR", "USD"),
            ("1 + 1", "2"),
        ] {
            assert_eq!(convert(1.0, from, to), None, "{from} to {to}");
        }
    }

    #[test]
    fn every_listed_unit_has_spellings_of_its_own_and_converts_there_and_back() {
        for (place, known) in KNOWN.iter().enumerate() {
            assert!(
                known.spellings.iter().all(|own| find(own) == Some(place)),
                "{:?}",
                known.spellings
            );
            for other in KNOWN.iter().filter(|other| other.quantity == known.quantity) {
                let [from, to] = [known, other].map(|unit| unit.spellings[0]);
                let back = convert(7.0, from, to).and_then(|value| convert(value, to, from));
                assert!(
                    back.is_some_and(|back| (back - 7.0).abs() < 1e-10),
                    "{from} to {to}: {back:?}"
                );
            }
        }
    }
}
