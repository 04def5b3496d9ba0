//! One command's requests to the owner's home.

use priviot_error::Result;
use priviot_sdk::{Owner, Request, Session};

use crate::{
    context::{Context, simulator},
    flags::Confirm,
    terminal::Terminal,
};

pub struct Call<'a> {
    context: &'a Context,
    pub owner: Owner,
    pub terminal: Terminal,
}

impl Context {
    pub fn call(&self) -> Result<Call<'_>> {
        let owner = Owner::new(self.home.clone(), self.engine(), Some(simulator()?));
        Ok(Call { context: self, owner, terminal: Terminal::default() })
    }

    /// For a request that asks before it does what cannot be undone.
    pub fn confirmed(&self, confirm: &Confirm) -> Result<Call<'_>> {
        let mut call = self.call()?;
        call.terminal.assumes_yes = confirm.yes;
        Ok(call)
    }

    pub fn show<R: Request>(
        &self,
        request: R,
        text: impl FnOnce(&R::Reply) -> String,
    ) -> Result<()> {
        self.call()?.show(request, text)
    }
}

impl Call<'_> {
    pub fn perform<R: Request>(&mut self, request: R) -> Result<R::Reply> {
        let reply = self.owner.perform(request, &self.terminal);
        self.terminal.end_progress();
        reply
    }

    /// Prints the reply under `--json`, else what `text` makes of it.
    pub fn show<R: Request>(
        &mut self,
        request: R,
        text: impl FnOnce(&R::Reply) -> String,
    ) -> Result<()> {
        self.context.print(&self.perform(request)?, text)
    }

    pub fn session(&mut self) -> Result<&mut Session> {
        self.owner.session(&self.terminal)
    }
}
