//! Rules about the whole workspace and the whole command line.

use std::{collections::BTreeSet, process::Command};

use serde_json::Value;

use crate::support::User;

/// The names of all that `package` links, directly or not, under the features of the workspace.
fn dependencies(metadata: &Value, package: &str) -> BTreeSet<String> {
    let find = |list: &Value, key: &str, value: &Value| {
        list.as_array().unwrap().iter().find(|item| item[key] == *value).unwrap().clone()
    };
    let mut pending = vec![find(&metadata["packages"], "name", &package.into())["id"].clone()];
    let (mut seen, mut names) = (BTreeSet::new(), BTreeSet::new());
    while let Some(id) = pending.pop() {
        if seen.insert(id.to_string()) {
            names.insert(
                find(&metadata["packages"], "id", &id)["name"].as_str().unwrap().to_owned(),
            );
            let node = find(&metadata["resolve"]["nodes"], "id", &id);
            let is_linked = |edge: &&Value| {
                edge["dep_kinds"].as_array().unwrap().iter().any(|kind| kind["kind"].is_null())
            };
            pending.extend(
                node["deps"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .filter(is_linked)
                    .map(|edge| edge["pkg"].clone()),
            );
        }
    }
    names
}

#[test]
fn the_cloud_links_no_code_that_opens_frames_and_the_enclave_none_that_talks_to_the_world() {
    let arguments =
        ["metadata", "--format-version", "1", "--locked", "--filter-platform", "host-tuple"];
    let output = Command::new(env!("CARGO")).args(arguments).output().unwrap();
    let metadata: Value =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    let trusted = ["priviot-owner", "priviot-engine", "priviot-learn"];
    let worldly = [
        "priviot-store",
        "rusqlite",
        "tokio",
        "async-std",
        "smol",
        "mio",
        "hyper",
        "ureq",
        "reqwest",
        "http",
        "rustls",
    ];
    let rules = [
        ("priviot-store", &trusted[..]),
        ("priviot-host", &trusted),
        ("priviot-server", &trusted),
        ("priviot-enclave", &worldly),
        ("priviot-enclave", &["blstrs"]),
        ("priviot-agent", &worldly),
    ];
    for (package, forbidden) in rules {
        let linked = dependencies(&metadata, package);
        assert!(linked.contains("priviot-frame"));
        assert_eq!(forbidden.iter().find(|name| linked.contains(**name)), None, "{package}");
    }
}

#[test]
fn every_command_has_help_and_usage_errors_exit_with_two() {
    let user = User::without_home();
    let help = user.ok("--help");
    let listed = help
        .lines()
        .take_while(|line| *line != "Options:")
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    assert!(
        listed
            .inspect(|command| assert!(user.ok(&format!("{command} --help")).contains("Usage:")))
            .count()
            >= 18
    );
    user.fails("trian", 2, "train");
    user.fails("train s", 2, "--target");
    user.fails("stats s --memory lots", 2, "64MiB");
    assert!(
        user.ok("--json init --home elsewhere --engine local").starts_with('{')
            && user.path("elsewhere/home.json").exists()
    );
}

#[test]
fn every_command_is_listed_and_has_an_example_that_parses() {
    fn check(command: &clap::Command) {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let examples = Vec::from_iter(help.lines().filter(|line| line.starts_with("  priviot ")));
        assert!(command.has_subcommands() || !examples.is_empty(), "{command} has no example");
        for example in examples {
            let digest = "ab".repeat(32);
            let filled = ["HASH", "MEASUREMENT", "PLATFORM"]
                .iter()
                .fold(example.replace(" ID", " 1"), |line, name| line.replace(name, &digest));
            let parsed = priviot_cli::parser().try_get_matches_from(shlex::split(&filled).unwrap());
            parsed.unwrap_or_else(|error| panic!("{example}\n{error}"));
        }
        command.get_subcommands().filter(|inner| !inner.is_hide_set()).for_each(check);
    }
    let (parser, user) = (priviot_cli::parser(), User::without_home());
    check(&parser);
    let (help, manual, completions) =
        (user.ok("--help"), user.ok("manual"), user.ok("completions bash"));
    for name in parser.get_subcommands().filter(|inner| !inner.is_hide_set()).map(|c| c.get_name())
    {
        assert!(help.contains(&format!("\n  {name} ")), "{name} is in no group");
        let reference = include_str!("../../../../docs/commands.md");
        assert!(reference.contains(&format!("`{name}`")), "docs/commands.md lacks {name}");
        assert!(manual.contains(&format!("PRIVIOT {}", name.to_uppercase())), "{name}");
        assert!(completions.contains(&format!("priviot,{name})")), "{name}");
    }
}

#[test]
fn the_commands_of_the_readme_run() {
    let user = User::without_home();
    let table = crate::support::plane(200, 1).replacen(",y,", ",yield,", 1);
    ["readings.csv", "tomorrow.csv"].iter().for_each(|name| user.write(name, &table));
    let lines = include_str!("../../../../README.md").lines().filter_map(|line| {
        line.strip_prefix("    priviot ").or(line.strip_prefix("    cargo run --release -- "))
    });
    // The dashboard runs until it is stopped, and has tests of its own.
    let ran =
        lines.filter(|line| !line.starts_with("ui")).inspect(|line| _ = user.ok(line)).count();
    assert!(ran >= 6 && user.path("model.html").exists());
}
