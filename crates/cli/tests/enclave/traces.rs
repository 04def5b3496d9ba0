//! The worker runs each job twice, on readings of one shape whose values differ in every place. From
//! the arrival of the keys to the sealed result, it must touch the same addresses in the same order.

use priviot_frame::Cell;

use crate::{given, support::Device, watched::Watched};

const COMPLETE_ROWS: usize = 1_500;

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

/// Every device has the same cloud of points, so that solvers decide alike, but in another order,
/// under other names, and at another scale.
fn readings(device: &mut Device, scale: f64) -> Vec<Vec<u8>> {
    let mut common = fastrand::Rng::with_seed(1);
    let point =
        |_| (Some(common.f64() - 0.5), common.f64() - 0.5, common.f64() - 0.5, common.usize(..3));
    let mut points = Vec::from_iter((0..COMPLETE_ROWS).map(point));
    let mut own = fastrand::Rng::with_seed(scale.to_bits());
    let (training, held_out) = points.split_at_mut(COMPLETE_ROWS / 5 * 4);
    own.shuffle(training);
    own.shuffle(held_out);
    let gap = own.usize(100..400);
    points.splice(gap..gap, (0..30).map(|_| (None, own.f64(), own.f64(), own.usize(..3))));
    let sites = if scale > 0.0 { ["east", "north", "south"] } else { ["east", "south", "north"] };
    let reading = |(minute, (a, b, noise, site)): (i128, (Option<f64>, f64, f64, usize))| {
        let known = a.unwrap_or(0.0);
        device.seal(&[
            Cell::Time((1_767_225_600 + 60 * minute) * 1_000_000_000),
            a.map_or(Cell::Missing, |a| Cell::Number(scale * a)),
            Cell::Number(b / scale),
            Cell::Number(scale * (2.0 * known - b + 0.1 * site as f64 + noise)),
            Cell::Bool(scale * (known + 2.0 * noise - 0.3) > 0.0),
            Cell::Text(sites[site]),
            Cell::Text(&"checked"[..own.usize(5..8)]),
        ])
    };
    (0..).zip(points).map(reading).collect()
}

fn traces(watched: &Watched, job: &str) -> [Trace; 2] {
    ["small", "large"].map(|name| {
        let (_, reports) = watched.watch(&match watched.user.read(name) {
            device if job.contains("DEVICE") => job.replace("DEVICE", &device),
            device => format!("{job} --device {device}"),
        });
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
fn queries() {
    assert_same_traces(&[
        "query \"SELECT avg(sqrt(a) / b), corr(a, y), median(round(y)), last(site) FROM s WHERE device = 'DEVICE' AND b < 0 GROUP BY site, high\"",
        "query \"SELECT increase(y), duration(a > 0) FROM s WHERE device = 'DEVICE' GROUP BY time_bucket('6 hours', time)\"",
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
