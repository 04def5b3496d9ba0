//! A model test: whatever races, dies or is put back, no more leaves than the budget allows, and
//! all that has left is on record.

use std::{collections::BTreeSet, process::Command};

use priviot_api::Delivery;
use priviot_job::decode;

use crate::{
    organisation::member,
    parties::{DELIVER, SIMULATOR},
    privacy::import_patients,
    proxy::Proxy,
    support::{Server, User},
};

const STEPS: usize = 24;

/// Each release costs 1.
struct Clinic {
    server: Server,
    proxy: Proxy,
    /// An admin, and an analyst.
    homes: [User; 2],
    budget: usize,
    /// The jobs whose input has reached the server.
    delivered: BTreeSet<String>,
    /// Each with the home that may have written its contribution.
    studies: Vec<(String, usize)>,
}

impl Clinic {
    fn new() -> Self {
        let server = Server::start("--workers 128");
        let proxy = Proxy::before(&server);
        let admin = User::on(&proxy.invite);
        import_patients(&admin, "s", 40);
        let analyst = member(&admin, "analyst", "analyst --stream s");
        Self {
            server,
            proxy,
            homes: [admin, analyst],
            budget: 5,
            delivered: BTreeSet::new(),
            studies: Vec::new(),
        }
    }

    /// A command by which that home would join a new job, or contribute to a new study.
    fn release(&mut self, home: usize, is_job: bool) -> String {
        let user = &self.homes[home];
        let terms = "--fields glucose --range glucose=0..300 --epsilon 1";
        if is_job {
            let job =
                user.ok(&format!("job new stats {terms} --party me --recipient me {SIMULATOR}"));
            return format!("job join {} --stream s --allow noisy --yes {SIMULATOR}", job.trim());
        }
        let name = self.studies.len();
        let study = user.json(&format!("he new {terms} -o {name}.json --key {name}.key"));
        self.studies.push((study["study"].as_str().unwrap().into(), home));
        format!("he contribute s --study {name}.json --allow noisy --yes -o {name}.sum")
    }

    fn copy_home(&self, home: usize, from: &str, to: &str) {
        let [from, to] = [from, to].map(|name| self.homes[home].path(name));
        _ = std::fs::remove_dir_all(&to);
        assert!(Command::new("cp").arg("-a").args([from, to]).status().unwrap().success());
    }

    /// Returns how many have left.
    #[track_caller]
    fn check(&mut self, step: &str) -> usize {
        for exchange in self.proxy.take_traffic().iter().filter(|exchange| exchange.path == DELIVER)
        {
            let delivery: Delivery = decode("a delivery", &exchange.request).unwrap();
            self.delivered.insert(format!("job {}", delivery.inquiry.job));
        }
        let is_written = |(name, (_, home)): &(usize, &(String, usize))| {
            self.homes[*home].path(&format!("{name}.sum")).exists()
        };
        let written = self
            .studies
            .iter()
            .enumerate()
            .filter(is_written)
            .map(|(_, (id, _))| format!("study {id}"));
        let released = Vec::from_iter(self.delivered.iter().cloned().chain(written));
        let [shown, other] = self.homes.each_ref().map(|home| home.json("budget s")[0].clone());
        assert_eq!(shown, other, "{step}");
        let recorded = Vec::from_iter(
            shown["disclosures"]
                .as_array()
                .unwrap()
                .iter()
                .map(|past| past["to"].as_str().unwrap()),
        );
        assert!(
            released.iter().all(|own| recorded.contains(&own.as_str())),
            "{step}: {released:?} left, and {shown}"
        );
        assert!(
            recorded.len() <= self.budget && shown["spent"] == recorded.len() as f64,
            "{step}: {shown}"
        );
        released.len()
    }
}

#[test]
fn races_kills_and_restores_never_spend_a_budget_twice() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut clinic = Clinic::new();
    let store = clinic.server.store_flag();
    clinic.server.operator.ok(&format!("backup early.sqlite {store}"));
    (0..2).for_each(|home| clinic.copy_home(home, "home", "early"));
    for step in 0..STEPS {
        let home = random.usize(..2);
        let is_job = random.bool();
        let name = ["race", "kill", "restore a home", "restore the store"][step % 4];
        // The last unit of the budget is what a race or a restore could spend twice.
        let spent = clinic.homes[0].json("budget s")[0]["spent"].as_f64().unwrap() as usize;
        clinic.budget = spent + 1;
        clinic.homes[0].ok(&format!("budget set s {}", clinic.budget));
        let before = clinic.check(name);
        let [first, second] = [home, 1 - home].map(|home| clinic.release(home, is_job));
        let [one, other] = [home, 1 - home].map(|home| &clinic.homes[home]);
        match name {
            "race" => {
                let racers = [one.command(&first), other.command(&second)]
                    .map(|mut command| command.spawn().unwrap());
                assert_eq!(
                    racers
                        .into_iter()
                        .filter_map(|mut racer| racer.wait().ok())
                        .filter(|status| status.success())
                        .count(),
                    1
                );
            }
            "kill" => {
                let requests = 1 + step / 4 + if is_job { 3 } else { 0 };
                clinic.proxy.kill_after(requests, one.command(&first));
                one.run(&first);
                other.fails(&second, 1, "0 left");
            }
            "restore a home" => {
                one.ok(&first);
                clinic.copy_home(home, "early", "home");
                let third = clinic.release(home, is_job);
                clinic.homes[home].fails(&third, 1, "0 left");
            }
            _ => {
                one.ok(&first);
                clinic.homes[0].ok("budget");
                clinic
                    .server
                    .operator
                    .ok(&format!("restore early.sqlite --yes --keep {step}.sqlite {store}"));
                other.fails(&second, 1, "republish");
                clinic.homes[0].ok("republish --yes");
                let third = clinic.release(1 - home, is_job);
                clinic.homes[1 - home].fails(&third, 1, "0 left");
            }
        }
        assert!(clinic.check(name) <= before + 1, "{name}");
    }
    assert!(clinic.check("the end") >= STEPS * 3 / 4);
    clinic.homes[1].fails("budget set s 100", 1, "admin");
}

#[test]
fn a_store_that_loses_a_spend_is_noticed_before_the_next() {
    let mut clinic = Clinic::new();
    let [first, second] = [0, 0].map(|home| clinic.release(home, false));
    let store = clinic.server.store_flag();
    clinic.server.operator.ok(&format!("backup before.sqlite {store}"));
    clinic.homes[0].ok(&first);
    clinic.server.operator.ok(&format!("restore before.sqlite --yes {store}"));
    clinic.homes[0].fails(&second, 1, "republish");
    assert!(!clinic.homes[0].path("1.sum").exists());
}
