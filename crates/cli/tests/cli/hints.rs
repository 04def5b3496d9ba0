//! A hint works when it is followed.

use crate::support::{Server, User, plane};

/// The first command that the hint quotes, with each placeholder filled in.
#[track_caller]
fn hinted(user: &User, line: &str, values: &[(&str, &str)]) -> String {
    let ran = user.run(line);
    let hint = ran.stderr.split_once("hint: ").unwrap_or_else(|| panic!("{ran:?}")).1;
    let command = hint.split('`').find_map(|quoted| quoted.strip_prefix("priviot "));
    let command = command.unwrap_or_else(|| panic!("no command in {hint}")).to_owned();
    values.iter().fold(command, |command, (name, value)| command.replace(name, value))
}

#[track_caller]
fn works_after_its_hint(user: &User, line: &str, values: &[(&str, &str)]) {
    user.ok(&hinted(user, line, values));
    user.ok(line);
}

/// The first flag that the hint names makes the command work.
#[track_caller]
fn works_with_its_flag(user: &User, line: &str, value: &str) {
    let ran = user.run(line);
    let hint = ran.stderr.split_once("hint: ").unwrap_or_else(|| panic!("{ran:?}")).1;
    let flag = hint.split([' ', ',', ';', '\n']).find(|word| word.starts_with('-')).unwrap();
    user.ok(&format!("{line} {flag} {value}"));
}

#[test]
fn the_command_that_a_hint_names_mends_the_error() {
    let user = User::without_home();
    works_after_its_hint(&user, "stream list", &[]);
    user.import("plane", &plane(30, 1), "");
    works_after_its_hint(&user, "device add north --stream plane", &[("...", "y:f32")]);
    user.ok(&hinted(
        &user,
        "device add north --stream plane -o again.json",
        &[("rekey", "rekey north -o new.json")],
    ));
    user.ok(&hinted(&user, "import undo 9.9", &[]));

    let server = Server::start("");
    let founder = User::on(&server.invite);
    let admin = crate::organisation::member(&founder, "second", "admin");
    works_after_its_hint(&admin, "member remove owner --yes", &[("rotate", "rotate --yes")]);
    server.operator.ok(&format!("backup old.sqlite {}", server.store_flag()));
    admin.import("plane", &plane(30, 1), "");
    server.operator.ok(&format!("restore old.sqlite {} --yes", server.store_flag()));
    works_after_its_hint(&admin, "stream list", &[("republish", "republish --yes")]);
}

#[test]
fn the_flag_that_a_hint_names_mends_the_error() {
    let user = User::new();
    user.import("plane", &plane(30, 1), "");
    works_with_its_flag(&user, "import data.csv --stream plane", "");
    user.import("other", &plane(30, 2), "");
    works_with_its_flag(&user, "device label data site=north", "plane");
    works_with_its_flag(&user, "stream delete other", "");
    user.ok("stream add beds --field x:u8");
    user.write("north.key.json", "");
    works_with_its_flag(&user, "device add north --stream beds", "elsewhere.json");
    works_with_its_flag(&user, "device add bed --count 2 --stream beds", "images");
}

#[test]
fn a_gateways_key_is_to_be_moved_and_not_deleted() {
    let user = User::new();
    user.ok("stream add beds --field x:u8");
    for line in [
        "add hall --by-gateway",
        "add room --count 2 -o keys --by-gateway",
        "rekey hall -o new.json",
    ] {
        let said = user.ok(&format!("device {line} --stream beds"));
        assert!(said.contains("gateway's state") && !said.contains("delete"), "{said}");
    }
}
