//! The folders under `crates/` are sides of trust, and imports point one way through them.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;

/// A crate imports its own folder and those in later rows. Folders in one row are siblings.
const LAYERS: [&[&str]; 9] = [
    &["cli"],
    &["apps"],
    &["sdk"],
    &["owner", "site", "cloud"],
    &["trusted"],
    &["sharing"],
    &["pooling"],
    &["wire"],
    &["base"],
];

struct Package {
    name: String,
    /// Its folder under `crates/`.
    side: Option<String>,
    imports: Vec<String>,
}

/// Every package by its id, under the features of the whole workspace.
struct Workspace(BTreeMap<String, Package>);

impl Workspace {
    fn read() -> Self {
        let output = Command::new(env!("CARGO"))
            .args(["metadata", "--format-version=1", "--locked", "--filter-platform=host-tuple"])
            .output()
            .unwrap();
        let metadata: Value =
            serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let list = |value: &Value| value.as_array().unwrap().clone();
        let crates = PathBuf::from(text(&metadata["workspace_root"])).join("crates");
        let side_of = |manifest: &Path| {
            Some(manifest.strip_prefix(&crates).ok()?.iter().next()?.to_str()?.to_owned())
        };
        let mut packages = BTreeMap::new();
        for package in list(&metadata["packages"]) {
            let side = side_of(text(&package["manifest_path"]).as_ref());
            let name = text(&package["name"]);
            packages.insert(text(&package["id"]), Package { name, side, imports: Vec::new() });
        }
        let is_linked =
            |edge: &Value| list(&edge["dep_kinds"]).iter().any(|dep| dep["kind"].is_null());
        for node in list(&metadata["resolve"]["nodes"]) {
            let edges = list(&node["deps"]).into_iter().filter(is_linked);
            packages.get_mut(&text(&node["id"])).unwrap().imports =
                edges.map(|edge| text(&edge["pkg"])).collect();
        }
        Self(packages)
    }

    /// The names and the sides of all that the package links, directly or not.
    fn linked_by(&self, name: &str) -> BTreeSet<&str> {
        let start = self.0.iter().find(|(_, package)| package.name == name).unwrap().0;
        let mut pending = Vec::from_iter(&self.0[start].imports);
        let mut seen = BTreeSet::new();
        while let Some(id) = pending.pop() {
            if seen.insert(id) {
                pending.extend(&self.0[id].imports);
            }
        }
        let packages = seen.into_iter().map(|id| &self.0[id]);
        packages
            .flat_map(|package| package.side.iter().chain([&package.name]))
            .map(String::as_str)
            .collect()
    }
}

fn layer(side: &str) -> usize {
    let layer = LAYERS.iter().position(|sides| sides.contains(&side));
    layer.unwrap_or_else(|| panic!("crates/{side} has no place in the order"))
}

#[test]
fn imports_point_down_the_list_of_sides() {
    let Workspace(packages) = Workspace::read();
    let mut crossings = 0;
    for package in packages.values() {
        let Some(side) = &package.side else { continue };
        for import in package.imports.iter().map(|id| &packages[id]) {
            if let Some(other) = import.side.as_ref().filter(|other| *other != side) {
                assert!(layer(side) < layer(other), "{} imports {}", package.name, import.name);
                crossings += 1;
            }
        }
    }
    assert!(crossings > 50);
}

#[test]
fn each_program_links_nothing_that_its_place_must_not_hold() {
    let workspace = Workspace::read();
    let opens_frames = "sdk owner trusted";
    let talks_to_the_world =
        "cloud rusqlite tokio async-std smol mio hyper ureq reqwest http rustls";
    let rules = [
        ("priviot-store", opens_frames),
        ("priviot-store", "ureq"),
        ("priviot-host", opens_frames),
        ("priviot-server", opens_frames),
        ("priviot-gateway", "sdk owner trusted cloud"),
        ("priviot-enclave", talks_to_the_world),
        ("priviot-enclave", "blstrs"),
        ("priviot-agent", talks_to_the_world),
    ];
    for (package, forbidden) in rules {
        let linked = workspace.linked_by(package);
        assert!(linked.contains("priviot-frame"));
        assert_eq!(forbidden.split(' ').find(|name| linked.contains(name)), None, "{package}");
    }
}
