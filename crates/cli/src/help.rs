//! The help of all commands: grouped by task, each with an example, and as a manual page.

use std::io::{self, Write};

use clap::Command;

const GROUPS: &[(&str, &[&str])] = &[
    ("Start here", &["demo", "init", "import", "gateway", "query", "train", "predict", "ui"]),
    ("Readings", &["stream", "device", "ingest", "export", "latest", "stats"]),
    ("Watching", &["anomalies", "alert", "bridge"]),
    ("Other people", &["job", "budget", "he", "circuit", "share", "abe", "agent"]),
    ("Trust", &["receipt", "trust", "attest"]),
    ("Your home", &["recover", "reconnect", "passphrase", "timezone", "member", "key", "audit"]),
    ("Your store", &["backup", "restore", "republish", "expire"]),
    ("Running a server", &["serve", "token", "doctor", "store", "shard"]),
    ("Tools", &["simulate", "cipher", "completions", "manual"]),
];

/// Each line is one example, of the command that its first words name.
const EXAMPLES: &str = include_str!("examples.txt");

/// Lists the commands by task, which clap cannot do by itself.
pub fn grouped(parser: Command) -> Command {
    let mut listing = String::new();
    for (heading, names) in GROUPS {
        listing += &format!("{heading}:\n");
        for command in names.iter().filter_map(|name| parser.find_subcommand(name)) {
            listing += &format!(
                "  {:<12}{}\n",
                command.get_name(),
                command.get_about().unwrap_or_default()
            );
        }
        listing.push('\n');
    }
    parser.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{listing}Options:\n{{options}}"
    ))
}

/// `path` is the command's whole name.
pub fn with_examples(command: Command, path: &str) -> Command {
    let names = Vec::from_iter(
        command.get_subcommands().map(|inner| format!("{path} {}", inner.get_name())),
    );
    let starts = |line: &str, name: &str| {
        line.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
    };
    let own = EXAMPLES
        .lines()
        .filter(|line| starts(line, path) && !names.iter().any(|name| starts(line, name)));
    let examples = String::from_iter(own.map(|line| format!("\n  {line}")));
    let notes = command.get_after_help().map(|notes| format!("{notes}\n\n")).unwrap_or_default();
    let command = if examples.is_empty() {
        command
    } else {
        command.after_help(format!("{notes}Example:{examples}"))
    };
    command.mut_subcommands(|inner| {
        let path = format!("{path} {}", inner.get_name());
        with_examples(inner, &path)
    })
}

/// One page with every command.
pub fn write_manual(mut parser: Command, out: &mut dyn Write) -> io::Result<()> {
    parser = parser.disable_help_subcommand(true);
    let page = clap_mangen::Man::new(parser.clone());
    page.render_title(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;
    page.render_options_section(out)?;
    write_commands(&parser, "priviot", out)
}

fn write_commands(parent: &Command, path: &str, out: &mut dyn Write) -> io::Result<()> {
    use clap_mangen::roff::{Roff, roman};
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        let path = format!("{path} {}", command.get_name());
        let help = command
            .clone()
            .bin_name(&path)
            .disable_help_flag(true)
            .disable_help_subcommand(true)
            .render_long_help()
            .to_string();
        let mut section = Roff::new();
        section.control("SH", [path.to_uppercase().as_str()]).control("nf", []);
        help.lines().for_each(|line| _ = section.text([roman(line)]));
        section.control("fi", []).to_writer(out)?;
        write_commands(command, &path, out)?;
    }
    Ok(())
}
