//! What an erasure takes, and what it leaves working.

use jiff::Timestamp;
use priviot_sdk::{
    devices::ListDevices,
    erasure::Erase,
    imports::ListImports,
    streams::{ListStreams, SetRetention, ShowStream},
};
use priviot_table::Format;
use serde_json::json;

use crate::site::Site;

#[test]
fn an_import_can_be_undone_or_cut_at_a_time_and_a_stream_deleted() {
    let site = Site::new();
    let dated = "time,unit,x\n2026-01-05,a,5\n2026-01-01,a,1\n2026-01-04,a,4\n2026-01-01,b,1\n";
    site.import(dated, json!({"reading": {"device_column": "unit"}}));
    site.ask::<Erase>(json!({"device": {"name": "a", "before": "2026-01-04"}}));
    let left = "time,unit,x\n2026-01-01T00:00:00Z,b,1\n2026-01-05T00:00:00Z,a,5\n2026-01-04T00:00:00Z,a,4\n";
    assert_eq!(site.export(Format::Csv), left);
    assert_eq!(site.stats("s")["frames"]["erased"], 1);

    let other = "u,v\n1,2\n3,4\n";
    site.import(other, json!({}));
    let imports = site.ask::<ListImports>(json!({}));
    assert_eq!([&imports[0]["rows"], &imports[1]["rows"]], [3, 2]);
    site.ask::<Erase>(json!({"import": imports[1]["id"]}));
    assert_eq!(site.export(Format::Csv), left);
    assert_eq!(site.ask::<ShowStream>(json!({"name": "s"}))["fields"], json!(["time", "x"]));
    site.import(other, json!({}));

    site.ask::<Erase>(json!({"stream": "s"}));
    assert_eq!(site.ask::<ListStreams>(json!({})), json!([]));
    assert_eq!(site.ask::<ListDevices>(json!({})), json!([]));
    site.import(other, json!({}));
    assert_eq!(site.stats("s")["frames"]["erased"], 0);
}

#[test]
fn retention_erases_what_is_older_and_leaves_the_device_working() {
    let site = Site::new();
    site.add_stream("beds", "x");
    let mut device = site.device("beds", "north");
    let mut aged = |days: i64| device.seal(Timestamp::now().as_second() - 86_400 * days, 1.0);
    site.ingest(&[100, 60, 20].map(&mut aged));
    let expire_after = |keep| {
        site.ask::<SetRetention>(json!({"name": "beds", "keep": keep}));
        site.perform(Erase::Expired).unwrap()["erased"][0]["frames"].as_u64()
    };
    assert_eq!(["off", "30d", "10d"].map(expire_after), [None, Some(2), Some(1)]);
    site.ingest(&[aged(0)]);
    let result = site.stats("beds");
    assert_eq!(["used", "erased", "gaps"].map(|key| &result["frames"][key]), [1, 3, 0]);
    assert_eq!(result["warnings"], json!([]));
}
