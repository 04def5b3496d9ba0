//! Attribute keys, encrypted files and shares.

use std::fs;

use priviot_frame::Cell;
use serde_json::json;

use crate::support::{Device, User, plane, warnings};

const POLICY: &str = "--policy '(agronomist and site:north) or auditor'";
const START: i64 = 1_767_225_600;

/// An owner with an authority, and the keys of ann and carl, who meet `POLICY`, and bob, who does not.
fn owner() -> User {
    let user = User::new();
    user.ok("abe setup");
    user.ok("abe keygen ann --attributes 'agronomist, site:north'");
    user.ok("abe keygen bob --attributes agronomist --attributes site:south");
    user.ok("abe keygen carl --attributes auditor");
    user
}

/// Someone with no home, a copy of those files, and a temporary folder of their own.
fn outsider(owner: &User, files: &[&str]) -> User {
    let mut user = User::without_home();
    for file in files {
        user.write(file.rsplit('/').next().unwrap(), fs::read(owner.path(file)).unwrap());
    }
    fs::create_dir(user.path("tmp")).unwrap();
    user.environment.push(("TMPDIR", user.path("tmp").display().to_string()));
    user
}

fn sorted(csv: &str) -> Vec<&str> {
    let mut lines: Vec<_> = csv.lines().collect();
    lines[1..].sort();
    lines
}

#[test]
fn files_are_encrypted_under_a_policy_or_under_attributes() {
    let owner = owner();
    owner.ok("abe keygen dora --policy 'site:north and year >= 2026'");
    let user = outsider(&owner, &["home/authority/public.json", "ann.key", "bob.key", "dora.key"]);
    let content = plane(10_000, 1);
    user.write("plain", &content);
    user.ok(&format!("abe encrypt plain --public public.json {POLICY} -o cp"));
    user.ok("abe encrypt plain --public public.json --attributes 'site:north, year=2026' -o kp");
    assert_eq!(user.ok("abe decrypt cp --key ann.key"), content);
    assert_eq!(user.json("abe decrypt kp --key dora.key -o out")["bytes"], content.len());
    assert_eq!(user.read("out"), content);

    user.fails("abe decrypt cp --key bob.key", 1, "does not meet");
    user.fails("abe decrypt cp --key dora.key", 1, "a key with --attributes opens a --policy");
    user.fails("abe decrypt plain --key ann.key", 1, "does not start as");
    user.fails("abe decrypt cp --key public.json", 1, "of the kind");
    user.fails("abe encrypt plain --policy a -o x", 1, "--public");
    user.fails("abe encrypt plain --public public.json --policy 'a and (b or' -o x", 2, "(b or▶`");
    let sealed = fs::read(user.path("cp")).unwrap();
    user.write("cut", &sealed[..sealed.len() - 1]);
    user.fails("abe decrypt cut --key ann.key -o partial", 1, "cut short");
    assert!(!user.path("partial").exists());

    owner.fails("abe keygen ann --attributes x", 1, "has a key already");
    owner.fails("abe keygen eve --attributes x -o bob.key", 1, "exists already");
    owner.fails("abe revoke an --yes", 1, "did you mean \"ann\"");
    owner.fails("abe revoke ann", 2, "--yes");
    owner.ok("abe keygen ../eve --attributes x");
    assert!(owner.path("___eve.key").exists());
    assert_eq!(owner.json("abe list").as_array().unwrap().len(), 5);
}

#[test]
fn a_reader_with_no_home_gets_the_owners_results() {
    let owner = owner();
    owner.import("beds", &plane(300, 1), "");
    let shared = owner.json(&format!("share beds {POLICY}"));
    assert_eq!([&shared["rows"], &shared["readers"]], [&json!(300), &json!(["ann", "carl"])]);
    let reader = outsider(&owner, &["beds.share", "ann.key", "bob.key"]);
    assert_eq!(reader.ok("export beds.share --key ann.key"), owner.ok("export beds"));
    let theirs = reader.json("train beds.share --key ann.key --target y");
    let own = owner.json("train beds --target y");
    assert!(theirs["coefficients"]["a"].is_f64() && theirs["coefficients"] == own["coefficients"]);
    let statistics = reader.json("stats beds.share --key ann.key --where 'a > 5'");
    let own = owner.json("stats beds --where 'a > 5'");
    assert!(statistics["groups"].is_array() && statistics["groups"] == own["groups"]);
    reader.fails("export beds.share --key bob.key", 1, "does not meet");
    reader.fails("export beds.share", 2, "--key");
    reader.fails("export beds.share --key ann.key --follow", 2, "cannot be used with");
    assert!(
        !reader.path("home").exists() && fs::read_dir(reader.path("tmp")).unwrap().count() == 0
    );

    assert_eq!(
        owner.json("share beds --policy 'agronomist AND site:north or  auditor'")["rows"],
        0
    );
    owner.ok("share beds --with bob");
    assert_eq!(owner.ok("export beds-bob.share --key bob.key").lines().count(), 301);
    owner.fails("export beds-bob.share --key ann.key", 1, "does not meet");
    owner.fails("share beds --with bbo", 1, "did you mean \"bob\"");
    assert_eq!(warnings(&owner.json("share beds --policy audtor -o typo.share")), ["no_readers"]);
    assert!(owner.ok("audit export").contains("policy: @bob"));
}

#[test]
fn a_share_holds_exactly_what_was_chosen() {
    let owner = owner();
    let csv = "time,probe,crop,mass,price\n2026-01-01,p1,kale,1.5,7\n2026-01-02,p2,saffron,2.5,900\n\
               2026-01-03,p2,leek,,8\n2026-01-04,p1,kale,4.5,9\n";
    owner.import("beds", csv, "--device-column probe --category crop");
    owner.ok(&format!(
        "share beds {POLICY} --fields crop,mass --where 'price < 100' --to 2026-01-04"
    ));
    assert_eq!(owner.ok("export beds.share --key ann.key"), "crop,mass\nkale,1.5\nleek,\n");
    let key: priviot_abe::Key = priviot_abe::Document::read(&owner.path("ann.key")).unwrap();
    let mut opened = String::new();
    let collect = |batch: &[u8]| {
        opened += &String::from_utf8_lossy(batch);
        Ok(())
    };
    priviot_abe::Archive::open(&owner.path("beds.share"), &key).unwrap().read(collect).unwrap();
    let file = String::from_utf8_lossy(&fs::read(owner.path("beds.share")).unwrap()).into_owned();
    assert!(opened.contains("kale") && !file.contains("kale"));
    assert!(["saffron", "price", "probe", "p1", "time"].iter().all(|word| !opened.contains(word)));

    owner.ok(&format!("share beds {POLICY} --fields time,probe,mass --device p2 -o p2.share"));
    let named = owner.ok("export p2.share --key ann.key --from 2026-01-02 --to 2026-01-03");
    assert_eq!(named, "time,probe,mass\n2026-01-02T00:00:00Z,p2,2.5\n");
    owner.fails(&format!("share beds {POLICY}"), 1, "shares other rows or fields");
    owner.fails(&format!("share beds {POLICY} -o data.csv"), 1, "is not a share");
    owner.fails(&format!("share beds {POLICY} --where 'price < 0' -o none.share"), 1, "no row");
    assert!(owner.read("data.csv") == csv && !owner.path("none.share").exists());
}

#[test]
fn sharing_again_adds_what_is_new_and_a_revoked_key_keeps_only_the_old() {
    let owner = owner();
    owner.ok("stream add beds --field time:time --field x:i16,scale=0.01");
    let days = |mut device: Device| -> Vec<_> {
        let time = |day: i64| Cell::Time(i128::from(START + 86_400 * day) * 1_000_000_000);
        (0..12).map(|day| device.seal(&[time(day), Cell::Number(day as f64 + 0.07)])).collect()
    };
    let [north, south] =
        ["north", "south"].map(|name| days(owner.device("beds", name, "--epoch-length 5")));
    let share = |flags: &str| owner.json(&format!("share beds {POLICY} {flags}"))["rows"].take();
    owner.ingest(north[..1].iter().chain(&north[3..8]).chain(&south[..8]));
    owner.import("beds", "time,x\n2026-01-02,50\n2026-01-06,51\n2026-01-11,52\n", "");
    assert_eq!(share("--to 2026-01-05"), 7);
    assert_eq!(share(""), 10);
    let before = fs::read(owner.path("beds.share")).unwrap();
    // Retention seals the rest of the import anew, and that is no news.
    owner.ok("device erase data --before 2026-01-04 --yes");
    assert!(share("") == 0 && fs::read(owner.path("beds.share")).unwrap() == before);

    owner.ok("abe revoke ann --yes");
    owner.ingest(north.iter().chain(&south));
    assert_eq!(share(""), 10);
    assert!(fs::read(owner.path("beds.share")).unwrap().starts_with(&before));
    let all = owner.ok("export beds") + "data,2026-01-02T00:00:00Z,50\n";
    assert_eq!(sorted(&owner.ok("export beds.share --key carl.key")), sorted(&all));
    let revoked = owner.run("export beds.share --key ann.key");
    assert!(
        revoked.stdout.lines().count() == 18 && revoked.stderr.contains("1 of the share's 3 parts")
    );
    let statistics = owner.json("stats beds.share --key ann.key");
    assert_eq!(warnings(&statistics), ["closed_parts", "owner_was_warned"]);
}

#[test]
fn rows_with_no_clock_keep_their_arrival() {
    let owner = owner();
    owner.ok("stream add tank --field level:f32");
    let mut device = owner.device("tank", "float", "");
    owner.ingest(&[0.1, f64::NAN].map(|level| device.seal(&[Cell::Number(level)])));
    owner.ok(&format!("share tank {POLICY}"));
    assert_eq!(owner.ok("export tank.share --key ann.key --from 1d"), owner.ok("export tank"));
}

#[test]
fn a_share_that_was_altered_spliced_or_made_by_another_is_refused() {
    let (owner, stranger) = (owner(), owner());
    for user in [&owner, &stranger] {
        user.import("beds", &plane(20, 1), "");
        user.ok(&format!("share beds {POLICY}"));
    }
    owner.ok(&format!("share beds {POLICY} --fields a -o other.share"));
    let read = |user: &User, name| fs::read(user.path(name)).unwrap();
    let honest = read(&owner, "beds.share");
    let other = read(&owner, "other.share");
    let foreign = read(&stranger, "beds.share");
    const HEAD: usize = 46;
    let mut forgeries = vec![
        honest[..HEAD].to_vec(),
        honest[..honest.len() - 70].to_vec(),
        [&honest, &honest[HEAD..]].concat(),
        [&honest, &other[HEAD..]].concat(),
        [&honest[..HEAD], &foreign[HEAD..]].concat(),
    ];
    forgeries.extend((HEAD..honest.len()).step_by(97).map(|place| {
        let mut altered = honest.clone();
        altered[place] ^= 1;
        altered
    }));
    for forgery in forgeries {
        owner.write("beds.share", forgery);
        owner.fails("export beds.share --key ann.key", 1, "altered or cut short");
    }
    owner.fails(&format!("share beds {POLICY}"), 1, "altered or cut short");
    owner.write("beds.share", foreign);
    owner.fails("export beds.share --key ann.key", 1, "another authority");
}

#[test]
fn labels_choose_rows_and_later_parts_bring_new_levels() {
    let owner = owner();
    let import = |rows: &str| {
        owner.import(
            "beds",
            &format!("probe,crop\n{rows}"),
            "--device-column probe --category crop",
        )
    };
    import("p1,leek\np2,saffron\n");
    import("p2,vanilla\np1,kale\n");
    owner.ok("device label p1 site=north");
    let line = format!("share beds {POLICY} --where 'site = north'");
    owner.ok(&line);
    import("p1,bean\np2,truffle\np1,leek\n");
    assert_eq!(owner.json(&line)["total_rows"], 4);
    let shared = owner.ok("export beds.share --key ann.key");
    assert_eq!(shared, "probe,crop\np1,leek\np1,kale\np1,bean\np1,leek\n");
    owner.fails(&format!("{line} --fields site -o labels.share"), 2, "is a label");
}

#[test]
fn the_name_of_a_revoked_key_is_never_given_out_again() {
    let owner = owner();
    owner.ok("abe revoke ann --yes");
    owner.fails("abe keygen ann --attributes trainee", 1, "name of a revoked key");
    owner.ok("abe keygen ann-2 --attributes trainee");
}

#[test]
fn the_authority_is_locked_whenever_its_home_is() {
    let mut owner = owner();
    owner.import("beds", &plane(20, 1), "");
    let is_plain = |owner: &User| owner.read("home/authority/authority.json").contains("\"plain\"");
    let unlocked = owner.read("home/authority/authority.json");
    owner.environment = vec![("PRIVIOT_NEW_PASSPHRASE", "first".into())];
    owner.ok("passphrase");
    owner.fails("abe keygen finder --attributes auditor", 1, "this home is locked");
    assert!(!is_plain(&owner));

    // One that an earlier version left unlocked is locked by the first command.
    owner.write("home/authority/authority.json", unlocked);
    owner.fails("abe list", 1, "this home is locked");
    owner.environment =
        vec![("PRIVIOT_PASSPHRASE", "first".into()), ("PRIVIOT_NEW_PASSPHRASE", "second".into())];
    owner.ok("stream list");
    assert!(!is_plain(&owner));
    owner.ok(&format!("share beds {POLICY}"));
    owner.ok("passphrase");

    // A backup of the folder alone opens with the home's present passphrase.
    let mut keeper = outsider(&owner, &["home/authority/authority.json"]);
    keeper.fails("abe list --authority .", 1, "locked by a passphrase");
    keeper.environment = vec![("PRIVIOT_AUTHORITY_PASSPHRASE", "first".into())];
    keeper.fails("abe list --authority .", 1, "wrong");
    keeper.environment = vec![("PRIVIOT_AUTHORITY_PASSPHRASE", "second".into())];
    keeper.ok("abe list --authority .");

    owner.environment = vec![("PRIVIOT_PASSPHRASE", "second".into())];
    owner.ok("key protect --wrap base64 --unwrap 'base64 -d'");
    owner.environment.clear();
    owner.ok("abe keygen dora --attributes auditor");
    assert!(!is_plain(&owner));
    owner.ok("passphrase --remove");
    assert!(is_plain(&owner));
    assert_eq!(owner.ok("export beds.share --key dora.key"), owner.ok("export beds"));
}

#[test]
fn a_new_authority_in_a_locked_home_is_locked() {
    let mut owner = User::without_home();
    owner.environment = vec![("PRIVIOT_PASSPHRASE", "first".into())];
    owner.ok("init");
    owner.ok("abe setup");
    owner.environment.clear();
    owner.fails("abe keygen finder --attributes auditor", 1, "this home is locked");
    owner.fails("abe list --home none --authority home/authority", 1, "locked by a passphrase");
}

#[test]
fn a_share_that_began_later_takes_earlier_rows_only_when_they_are_named() {
    let owner = owner();
    owner.import("beds", "time,x\n2026-01-01,1\n2026-02-01,2\n2026-03-01,3\n", "");
    let share = "share beds --with ann --fields x";
    let shared = || owner.ok("export beds-ann.share --key ann.key");
    owner.ok(&format!("{share} --from 2026-02-15"));
    owner.import("beds", "time,x\n2026-01-15,4\n2026-04-01,5\n", "");
    assert_eq!(owner.json(share)["from"], "2026-02-15T00:00:00Z");
    assert_eq!(owner.json(share)["rows"], 0);
    owner.fails(&format!("{share} --to 2026-02-10"), 2, "pass --from too");
    assert_eq!(shared(), "x\n3\n5\n");
    owner.ok(&format!("{share} --from 2026-01-20"));
    assert_eq!(shared(), "x\n3\n5\n2\n");
}
