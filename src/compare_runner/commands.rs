//! From the commands as they were typed to the jobs that run: one for each command and each
//! combination of the parameters' values.

use std::ffi::{OsStr, OsString};

use super::parameters::{Assignment, Parameter};
use super::shell_words;
use crate::compare::Contender;
use crate::diag::{Diagnostic, Result};
use crate::session::Job;

/// The commands and the options that shape them, as typed.
pub struct TypedCommands {
    /// Each in one argument. The first is the baseline.
    pub commands: Vec<OsString>,
    /// Their `{NAME}` is replaced in the commands, the names and the hooks.
    pub parameters: Vec<Parameter>,
    /// What the reports call the first commands.
    pub names: Vec<String>,
    /// Shell commands that run once before a command's runs.
    pub setup: Vec<OsString>,
    /// Shell commands that run before each run.
    pub pre: Vec<OsString>,
    /// Shell commands that run after each run.
    pub post: Vec<OsString>,
    /// Start each command with `/bin/sh -c`.
    pub use_shell: bool,
}

/// A command that is ready to run.
pub(super) struct ComparedCommand {
    /// The command with its parameters' values, for messages.
    pub text: OsString,
    pub job: Job,
    pub contender: Contender,
}

impl TypedCommands {
    /// The commands to run. As in hyperfine, all of them come for one value before any for the next.
    pub(super) fn expand(&self) -> Result<Vec<ComparedCommand>> {
        let lists = [&self.commands, &self.setup, &self.pre, &self.post];
        let texts: Vec<&OsStr> = lists.into_iter().flatten().map(|text| &**text).collect();
        for parameter in &self.parameters {
            parameter.check_is_used(&texts)?;
        }

        let assignments = Assignment::all(&self.parameters, self.commands.len())?;
        let count = assignments.len() * self.commands.len();
        self.check_counts(count)?;

        let mut commands = Vec::new();
        for assignment in &assignments {
            for template in 0..self.commands.len() {
                commands.push(self.fill(template, assignment, commands.len())?);
            }
        }
        Ok(commands)
    }

    /// A hook is given once, once for each typed command, or once for each of the `count` that run.
    fn check_counts(&self, count: usize) -> Result<()> {
        for (option, hooks) in [
            ("--setup", &self.setup),
            ("--pre", &self.pre),
            ("--post", &self.post),
        ] {
            let given = hooks.len();
            if ![0, 1, self.commands.len(), count].contains(&given) {
                let message = format!("{option} is given {given} times for {count} commands");
                return Err(Diagnostic::usage(message)
                    .hint("give it once for all commands, or once for each in their order"));
            }
        }

        if self.names.len() > count {
            return Err(Diagnostic::usage(
                "--command-name is given more often than there are commands",
            ));
        }
        Ok(())
    }

    /// The command with the number `index`, which is made from the typed one with the number `template`.
    fn fill(
        &self,
        template: usize,
        assignment: &Assignment,
        index: usize,
    ) -> Result<ComparedCommand> {
        let typed = &self.commands[template];
        let text = assignment.fill_script(typed)?;
        let argv = if self.use_shell {
            shell_words::split(&text, true)?
        } else {
            let words = shell_words::split(typed, false)?;
            words
                .iter()
                .map(|word| assignment.fill_word(word))
                .collect()
        };

        let position = |given: usize| {
            if given > self.commands.len() {
                index
            } else {
                template
            }
        };
        let hook = |hooks: &[OsString]| {
            let own = hooks.get(position(hooks.len())).or(hooks.first());
            own.map(|script| assignment.fill_script(script)).transpose()
        };
        let job = Job {
            setup: hook(&self.setup)?,
            pre: hook(&self.pre)?,
            post: hook(&self.post)?,
            ..Job::new(argv)
        };

        let name = match self.names.get(position(self.names.len())) {
            Some(name) => assignment.fill_word(name.as_ref()),
            None => text.clone(),
        };
        let contender = Contender {
            name: name.display().to_string(),
            parameters: assignment.to_pairs(),
            template,
            ..Contender::default()
        };
        Ok(ComparedCommand {
            text,
            job,
            contender,
        })
    }
}
