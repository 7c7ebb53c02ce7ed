//! Stands between the tool and a provider, so that a job fetches its schemas once.
//!
//! The AWS provider's take seconds to build and to decode, at every command, and a plan needs a
//! handful of the thousands. So the tool gets those alone, and its other calls go on to the provider.

mod grpc;
mod installed;
mod processes;
mod proxy;
mod reach;
#[cfg(test)]
mod tests;
mod types;

use std::cell::Cell;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use serde_json::json;
use tokio::net::UnixListener;
use tokio::sync::SetOnce;
use tokio::time::timeout_at;
use weir_plan::Secrets;

pub use self::installed::Installed;
use self::processes::Processes;
use self::proxy::{IDENTITIES, Proxy, SCHEMAS, Schemas, unforeseen};
pub use self::reach::Reach;
use self::types::Narrowed;
pub use self::types::{Names, words};
use crate::environment::Variables;
use crate::process::{Exit, Finished, ToolRunner};

pub const REATTACH: &str = "TF_REATTACH_PROVIDERS";

pub struct StandIn<'a> {
    tool: &'a ToolRunner,
    provider: Installed,
    sockets: PathBuf,
    schemas: Arc<Schemas>,
    /// The one that gave the schemas. It serves the first command, and ends with it.
    first: Cell<Option<Processes>>,
}

impl<'a> StandIn<'a> {
    /// Starts the provider, and keeps its schemas of the `wanted` types.
    /// `sockets` is a folder that does not exist yet.
    pub async fn start(
        tool: &'a ToolRunner,
        provider: Installed,
        sockets: &Path,
        wanted: impl Future<Output = Names>,
    ) -> anyhow::Result<Self> {
        anyhow::ensure!(provider.is_unchanged(&tool.directory), "it has changed since `init`");
        DirBuilder::new().mode(0o700).create(sockets)?;
        let processes = Processes::new(tool, &provider.program, sockets);
        let fetch = async {
            let client = processes.shared().await?;
            tokio::try_join!(client.ask(SCHEMAS), client.ask(IDENTITIES))
        };
        let narrow = async {
            let (answers, wanted) = tokio::join!(timeout_at(tool.interrupt_at, fetch), wanted);
            let (answer, identities) = answers??;
            let types = answer.and_then(|answer| Narrowed::new(&answer, &wanted));
            anyhow::Ok(Arc::new(Schemas {
                types: types.context("its schemas have an unknown form")?,
                identities,
            }))
        };
        match narrow.await {
            Ok(schemas) => {
                let first = Cell::new(Some(processes));
                Ok(Self { tool, provider, sockets: sockets.to_owned(), schemas, first })
            }
            Err(error) => {
                processes.end(tool).await;
                Err(error)
            }
        }
    }

    /// Frees the memory of the first process, for a plan that will not use it.
    pub async fn rest(&self) {
        if let Some(processes) = self.first.take() {
            processes.end(self.tool).await;
        }
    }

    /// Whether it can serve more than `show`.
    pub fn can_forward(&self) -> bool {
        !self.schemas.types.needs_asking
    }

    /// The provider's types that a plan's JSON names.
    pub fn named(&self, json: &[u8]) -> Names {
        self.schemas.types.named(json)
    }

    /// The inner error says why the plan must be made again without this.
    pub async fn plan(
        &self,
        arguments: &[String],
        added: &Variables,
    ) -> io::Result<Result<Finished, String>> {
        let proxy = self.proxy();
        // It holds no lock, and the plan that replaces it needs the time.
        let give_up = async {
            proxy.shortfall.wait().await;
            self.tool.cancel.notify_waiters();
            std::future::pending().await
        };
        let finished = tokio::select! {
            finished = self.run(&proxy, arguments, added) => finished?,
            never = give_up => never,
        };
        // The tool can trip over a blank schema before it makes any call.
        let reports =
            finished.errors.iter().map(|error| error.report("", |_| true, &Secrets::default().masker()));
        let errors = serde_json::to_string(&reports.collect::<Vec<_>>())?;
        let blank = words(&errors).find(|word| self.schemas.types.is_blank(word));
        Ok(match proxy.shortfall.get().cloned().or(blank.map(unforeseen)) {
            Some(reason) if matches!(finished.exit, Exit::Code(_) | Exit::Cancelled) => Err(reason),
            _ => Ok(finished),
        })
    }

    /// Succeeds only if the JSON names no blank type, and so is what the provider would have led to.
    /// The JSON names every type of the configuration, the state and the changes.
    pub async fn show(&self, arguments: &[String], added: &Variables) -> Result<Vec<u8>, String> {
        let (tool, proxy) = (self.tool, self.proxy());
        let show = async |added| {
            timeout_at(tool.kill_at, tool.command(tool.program, arguments, &added).output()).await?
        };
        let output = self.serve(&proxy, added, show).await.map_err(|error| error.to_string())?;
        if !output.status.success() {
            return Err(format!("`{} show` ended with {}", tool.program, output.status));
        }
        let blank = self.named(&output.stdout).into_iter().find(|name| self.schemas.types.is_blank(name));
        blank.map_or(Ok(output.stdout), |name| Err(unforeseen(&name)))
    }

    /// Only for a plan that `show` has passed. It is never run again, whatever happens.
    pub async fn apply(&self, arguments: &[String], added: &Variables) -> io::Result<Finished> {
        let proxy = self.proxy();
        let finished = self.run(&proxy, arguments, added).await?;
        if let Some(reason) = proxy.shortfall.get() {
            let fix = format!("to have the tool start it, set {REATTACH} to `{{}}` in the target's `env`");
            self.tool.note(&format!("weir: could not serve {}, as {reason}; {fix}", self.provider.address));
        }
        Ok(finished)
    }

    async fn run(&self, proxy: &Arc<Proxy>, arguments: &[String], added: &Variables) -> io::Result<Finished> {
        let run = async |added| {
            let ahead = async {
                // It starts while the tool does. A failure comes up again at the first call.
                if self.is_sound() {
                    drop(proxy.processes.shared().await);
                }
                std::future::pending().await
            };
            tokio::select! {
                finished = self.tool.run(arguments, &added, self.tool.interrupt_at) => finished,
                never = ahead => never,
            }
        };
        self.serve(proxy, added, run).await
    }

    fn is_sound(&self) -> bool {
        self.provider.is_unchanged(&self.tool.directory)
    }

    fn proxy(&self) -> Arc<Proxy> {
        let processes = self
            .first
            .take()
            .unwrap_or_else(|| Processes::new(self.tool, &self.provider.program, &self.sockets));
        Arc::new(Proxy {
            schemas: Arc::clone(&self.schemas),
            processes,
            shortfall: SetOnce::new(),
            configurations: 0.into(),
        })
    }

    /// Runs a command with the variables that lead it here. No process outlives it.
    async fn serve<T>(
        &self,
        proxy: &Arc<Proxy>,
        added: &Variables,
        command: impl AsyncFnOnce(Variables) -> T,
    ) -> T {
        let (socket, mut added) = (self.sockets.join("proxy"), added.clone());
        let _ = fs::remove_file(&socket);
        let result = if self.is_sound()
            && let Ok(listener) = UnixListener::bind(&socket)
        {
            // Without `Test`, the tool would kill this process when it is done.
            let reattach = json!({ &self.provider.address: {
                "Protocol": "grpc", "ProtocolVersion": 5, "Pid": std::process::id(), "Test": true,
                "Addr": { "Network": "unix", "String": socket },
            }});
            added.insert(REATTACH.to_owned(), reattach.to_string());
            tokio::select! {
                result = command(added) => result,
                never = proxy.serve(listener) => match never {},
            }
        } else {
            // The tool then checks the provider, and starts it itself.
            command(added).await
        };
        proxy.processes.end(self.tool).await;
        result
    }
}
