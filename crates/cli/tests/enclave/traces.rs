//! The worker runs each job twice, on readings of one shape whose values have nothing in common. From
//! the arrival of the keys to the sealed result, it must touch the same addresses in the same order.

use priviot_frame::Cell;

use crate::{given, support::Device, watched::Watched};

const ROWS: usize = 1_500;
const SITES: [&str; 3] = ["east", "north", "south"];

#[derive(Debug, PartialEq)]
struct Trace {
    events: u64,
    addresses: String,
    decisions: String,
}

/// Two devices with the same times. As many values are missing in both, at other places.
fn twins() -> Watched {
    let tracer = format!(
        "env RAYON_NUM_THREADS=1 VALGRIND_LIB={} valgrind --tool=tracer",
        given("PRIVIOT_TRACER")
    );
    let watched = Watched::new(&tracer, 1);
    let user = &watched.user;
    user.ok("stream add s --field time:time --field a:f64,optional --field b:f64 --field y:f64 \
        --field high:bool --field site:category,levels=east/north/south --field note:text,bytes=8");
    // A sender's id is sent as a number of varying length, which would move the worker's heap.
    let named = (0..).map(|number| (number, user.device("s", &format!("d{number}"), "")));
    let devices = named.filter(|(_, device)| device.id.0 >= 1 << 28);
    let mut frames = Vec::new();
    for ((number, mut device), (name, scale)) in devices.zip([("small", 1e-3), ("large", -7e11)]) {
        frames.extend(readings(&mut device, scale));
        user.write(name, format!("d{number}"));
    }
    user.ingest(&frames);
    watched
}

fn readings(device: &mut Device, scale: f64) -> Vec<Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(scale.to_bits());
    let gap = random.usize(100..400);
    let reading = |minute: usize| {
        let [a, b, noise] = [(); 3].map(|()| random.f64() - 0.5);
        let site = random.usize(..3);
        let is_missing = (gap..gap + 30).contains(&minute);
        device.seal(&[
            Cell::Time((1_767_225_600 + 60 * minute as i128) * 1_000_000_000),
            if is_missing { Cell::Missing } else { Cell::Number(scale * a) },
            Cell::Number(b / scale),
            Cell::Number(scale * (2.0 * a - b + 0.1 * site as f64 + noise)),
            Cell::Bool(a + 2.0 * noise > 0.0),
            Cell::Text(SITES[site]),
            Cell::Text(&"checked"[..random.usize(5..8)]),
        ])
    };
    (0..ROWS).map(reading).collect()
}

fn traces(watched: &Watched, job: &str) -> [Trace; 2] {
    ["small", "large"].map(|name| {
        let (_, reports) = watched.watch(&format!("{job} --device {}", watched.user.read(name)));
        let [events, addresses, decisions] =
            Vec::from_iter(reports[0].lines().last().unwrap().split(' '))[..]
        else {
            panic!("{reports:?}")
        };
        Trace {
            events: events.parse().unwrap(),
            addresses: addresses.into(),
            decisions: decisions.into(),
        }
    })
}

fn assert_same_traces(jobs: &[&str]) {
    let watched = twins();
    for job in jobs {
        let [small, large] = traces(&watched, job);
        assert_eq!(small.decisions, large.decisions, "{job} decides otherwise on these readings");
        assert!(small == large && small.events > 1_000_000, "{job}\n{small:?}\n{large:?}");
    }
    let [small, large] = traces(&watched, &format!("{} --no-oblivious", jobs[0]));
    assert_ne!(
        small.addresses, large.addresses,
        "the control is missed, so a match proves nothing"
    );
}

#[test]
fn statistics() {
    assert_same_traces(&[
        "stats s --where 'a > 0 or note = checked'",
        "stats s --by site --every 6h --where 'b < 0 and site != east'",
    ]);
}

#[test]
fn models() {
    assert_same_traces(&[
        "train s --target high --features a,b,site --holdout 0.2 --report report.html",
        "train s --target y --features a,b,site --holdout 0.2 --report report.html --memory 32MiB",
        "train s --target y --features a,b",
        "train s --target y --features a,b --solver sgd --epochs 3",
        "train s --target high --features a,b --model mlp --units 4 --epochs 2",
        "train s --target y --features a,b --every 1m --horizon 2m --fill 2m",
    ]);
}
