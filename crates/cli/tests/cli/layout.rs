//! Rules about the whole command line.

use crate::support::User;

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
    let leading = help.split("\n\n").nth(2).unwrap().lines().skip(1);
    let leading = Vec::from_iter(leading.filter_map(|line| line.split_whitespace().next()));
    assert_eq!(leading, ["demo", "init", "import", "gateway", "query", "train", "predict", "ui"]);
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
    let parser = priviot_cli::parser();
    let user = User::without_home();
    check(&parser);
    let help = user.ok("--help");
    let manual = user.ok("manual");
    let completions = user.ok("completions bash");
    for name in parser.get_subcommands().filter(|inner| !inner.is_hide_set()).map(|c| c.get_name())
    {
        assert!(help.contains(&format!("\n  {name} ")), "{name} is in no group");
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
    // These run until they are stopped, and have tests of their own.
    let ends = |line: &&str| !line.starts_with("ui") && !line.starts_with("gateway adopt");
    let ran = lines.filter(ends).inspect(|line| _ = user.ok(line)).count();
    assert!(ran >= 6 && user.path("model.html").exists());
}
