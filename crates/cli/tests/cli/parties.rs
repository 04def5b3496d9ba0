//! Several parties, each with its own home, on a server that may misbehave.

use serde_json::Value;

use crate::{
    circuits::SUM,
    proxy::Proxy,
    support::{Server, User},
};

pub const SIMULATOR: &str = "--engine insecure-simulator";
pub const DELIVER: &str = "/v1/joint/deliver";

/// They are named p0, p1 and so on, and p0 makes the jobs.
pub struct Parties {
    pub server: Server,
    pub proxy: Proxy,
    users: Vec<User>,
}

impl std::ops::Deref for Parties {
    type Target = [User];

    fn deref(&self) -> &[User] {
        &self.users
    }
}

impl Parties {
    pub fn new(count: usize) -> Self {
        let server = Server::start("--workers 16");
        let proxy = Proxy::before(&server);
        let users = Vec::from_iter((0..count).map(|_| User::on(&proxy.invite)));
        for (role, user) in users.iter().enumerate() {
            user.ok(&format!("job card -o {}", users[0].path(&format!("p{role}.json")).display()));
        }
        Self { server, proxy, users }
    }

    /// The first `count` bring something.
    pub fn proposal(&self, flags: &str, count: usize) -> String {
        format!(
            "job new {flags} {SIMULATOR}{}",
            String::from_iter((0..count).map(|role| format!(" --party p{role}=p{role}.json")))
        )
    }

    #[track_caller]
    pub fn propose(&self, flags: &str, count: usize) -> String {
        self[0].ok(&self.proposal(flags, count)).trim().into()
    }

    /// With consent to exact figures.
    #[track_caller]
    pub fn join(&self, role: usize, job: &str, flags: &str) -> Value {
        self[role].json(&format!("job join {job} {flags} --allow exact --yes {SIMULATOR}"))
    }

    #[track_caller]
    pub fn result(&self, role: usize, job: &str) -> Value {
        self[role].json(&format!("job result {job} --wait"))
    }

    /// Of p0 and p1, for p0.
    pub fn sum(&self, flags: &str) -> String {
        self.iter().for_each(|party| party.write("sum.rule", SUM));
        self.propose(&format!("circuit sum.rule --input p0 --input p1 --recipient p0 {flags}"), 2)
    }
}
