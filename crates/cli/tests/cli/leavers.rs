//! A seeded model of an organisation. Whatever it goes through, nothing that a leaver ever held opens
//! a later import or is accepted by the server. `PRIVIOT_TEST_SEEDS=0..50` plays more.

use serde_json::Value;

use crate::{
    organisation::{member, recovered},
    support::{Server, User},
};

const STEPS: usize = 10;

/// All that one person has ever held.
#[derive(Default)]
struct Person {
    /// Each with its member's name.
    homes: Vec<(String, User)>,
    recovery_keys: Vec<String>,
    invites: Vec<String>,
}

struct Organisation {
    random: fastrand::Rng,
    server: Server,
    staff: Vec<Person>,
    leavers: Vec<Person>,
    recovery_key: String,
    has_backup: bool,
    history: Vec<&'static str>,
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().into()
}

impl Person {
    fn with_home(home: User) -> Self {
        let mut person = Self::default();
        person.add_home(home);
        person
    }

    fn add_home(&mut self, home: User) {
        let members = home.json("member list");
        let own = members.as_array().unwrap().iter().find(|member| member["this_home"] == true);
        self.homes.push((text(&own.unwrap()["name"]), home));
    }

    fn home(&self) -> &User {
        &self.homes.last().unwrap().1
    }

    fn issue_token(&mut self) {
        self.invites.push(text(&self.home().json("token add")["invite"]));
    }
}

impl Organisation {
    fn new(seed: u64) -> Self {
        let server = Server::start("");
        let home = User::on(&server.invite);
        let recovery_key = home.recovery_key.clone();
        let founder =
            Person { recovery_keys: vec![recovery_key.clone()], ..Person::with_home(home) };
        Self {
            random: fastrand::Rng::with_seed(seed),
            server,
            staff: vec![founder],
            leavers: Vec::new(),
            recovery_key,
            has_backup: false,
            history: Vec::new(),
        }
    }

    fn place(&self) -> String {
        format!("--server {}", self.server.invite)
    }

    fn step(&mut self) {
        let (name, step): (_, fn(&mut Self, usize)) = match self.random.usize(..13) {
            0..2 => ("join", Self::join),
            2 => ("second home", Self::second_home),
            3 => ("recover", Self::recover),
            4 => ("token", |all, actor| all.staff[actor].issue_token()),
            5 => ("rotate", |all, actor| all.rotate(actor, "")),
            6 => ("theft", Self::theft),
            7..11 => ("remove", Self::remove),
            _ => ("back up or restore", Self::back_up_or_restore),
        };
        self.history.push(name);
        let actor = self.random.usize(..self.staff.len());
        step(self, actor);
    }

    fn new_admin(&self, actor: usize) -> User {
        member(self.staff[actor].home(), &format!("admin{}", self.history.len()), "admin")
    }

    fn join(&mut self, actor: usize) {
        let mut person = Person::with_home(self.new_admin(actor));
        person.issue_token();
        self.staff.push(person);
    }

    fn second_home(&mut self, actor: usize) {
        let home = self.new_admin(actor);
        self.staff[actor].add_home(home);
    }

    fn recover(&mut self, _: usize) {
        let home = recovered(&self.recovery_key, &self.place());
        let mut staff = self.staff.iter_mut();
        staff
            .find(|person| person.recovery_keys.contains(&self.recovery_key))
            .unwrap()
            .add_home(home);
    }

    fn rotate(&mut self, actor: usize, flags: &str) {
        let rotation = self.staff[actor].home().json(&format!("key rotate --yes {flags}"));
        self.recovery_key = text(&rotation["recovery_key"]);
        self.staff[actor].recovery_keys.push(self.recovery_key.clone());
    }

    /// An admin can ask the staff which homes are theirs.
    fn keep_staff(&self) -> String {
        let homes = self.staff.iter().flat_map(|person| &person.homes);
        homes.map(|(name, _)| format!(" --keep {name}")).collect()
    }

    fn theft(&mut self, actor: usize) {
        let mut thief = Person::with_home(recovered(&self.recovery_key, &self.place()));
        thief.recovery_keys.push(self.recovery_key.clone());
        thief.add_home(member(thief.home(), &format!("friend{}", self.history.len()), "admin"));
        thief.issue_token();
        self.rotate(actor, &format!("--stolen {}", self.keep_staff()));
        self.leavers.push(thief);
    }

    /// The admin names the leaver's first home, and does only what the hints ask for.
    fn remove(&mut self, leaver: usize) {
        if self.staff.len() == 1 {
            self.join(leaver);
        }
        let leaver = self.staff.remove(leaver);
        let actor = self.random.usize(..self.staff.len());
        let mut names = leaver.homes[0].0.clone();
        for _attempt in 0..3 {
            let ran = self.staff[actor]
                .home()
                .run(&format!("member remove {names} --yes {}", self.keep_staff()));
            if ran.status == 0 {
                return self.leavers.push(leaver);
            } else if ran.stderr.contains("priviot key rotate") {
                self.rotate(actor, "");
            } else {
                assert!(ran.stderr.contains("name each for removal too"), "{ran:?}");
                names = leaver.homes.iter().map(|(name, _)| format!("{name} ")).collect();
            }
        }
        panic!("the hints lead nowhere, after {:?}", self.history);
    }

    fn back_up_or_restore(&mut self, actor: usize) {
        let store = self.server.store_flag();
        if !std::mem::replace(&mut self.has_backup, true) {
            self.server.operator.ok(&format!("backup old.sqlite {store}"));
            return;
        }
        self.staff[actor].home().ok("stream list");
        self.server.operator.ok(&format!("restore old.sqlite {store} --yes"));
        self.check_refused("before the catalogue is republished");
        self.staff[actor].home().ok("republish --yes");
    }

    fn check_refused(&self, when: &str) {
        let story = format!("{when}, after {:?}", self.history);
        self.check_keys_open_nothing(&story);
        let stranger = User::without_home();
        stranger.write("frame.hex", format!("01{}\n", "ab".repeat(40)));
        for invite in self.leavers.iter().flat_map(|leaver| &leaver.invites) {
            let ran = stranger.run(&format!("ingest frame.hex --server {invite}"));
            assert!(ran.stderr.contains("revoked"), "a token works {story}: {ran:?}");
        }
    }

    fn check_keys_open_nothing(&self, story: &str) {
        for (name, home) in self.leavers.iter().flat_map(|leaver| &leaver.homes) {
            assert_ne!(home.run("export later").status, 0, "{name} reads {story}");
        }
        for key in self.leavers.iter().flat_map(|leaver| &leaver.recovery_keys) {
            let ran =
                User::without_home().run_with_input(&format!("recover {}", self.place()), key);
            assert!(
                ran.stderr.contains("no owner with that"),
                "a recovery key works {story}: {ran:?}"
            );
        }
    }
}

#[test]
fn nothing_that_a_leaver_held_opens_a_later_import_or_is_accepted() {
    let mut leavers = 0;
    for seed in priviot_testdata::seeds(0..4) {
        let mut all = Organisation::new(seed);
        all.back_up_or_restore(0);
        for step in 0..STEPS {
            all.step();
            all.staff[0].home().import("later", &format!("n\n{step}\n"), "");
            all.check_refused(&format!("with seed {seed}"));
        }
        for (name, home) in all.staff.iter().flat_map(|person| &person.homes) {
            assert!(
                home.ok("export later").ends_with(&format!("{}\n", STEPS - 1)),
                "{name}, seed {seed}"
            );
        }
        all.server.execute("UPDATE tokens SET scope = 0, revoked = 0");
        all.check_keys_open_nothing(&format!("with seed {seed} and the server's help"));
        leavers += all.leavers.len();
    }
    assert!(leavers > 0);
}
