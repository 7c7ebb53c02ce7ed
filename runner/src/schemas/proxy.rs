//! Serves one command of the tool: schemas from memory, and all else from the real provider.
//!
//! The tool opens a connection wherever it would have started a process, and closes none.

use std::convert::Infallible;
use std::future::{pending, poll_fn};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use h2::RecvStream;
use h2::server::SendResponse;
use http::Request;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{OnceCell, SetOnce};
use tokio::task::JoinSet;

use super::grpc::{self, Client};
use super::processes::Processes;
use super::types::Narrowed;

pub const SCHEMAS: &str = "/tfplugin5.Provider/GetSchema";
pub const IDENTITIES: &str = "/tfplugin5.Provider/GetResourceIdentitySchemas";
const PROVIDER: &str = "/tfplugin5.Provider/";
/// The plugin library's streams. While they are open, gRPC never closes a connection as idle; the next
/// one would find no configuration.
const KEPT_OPEN: [&str; 2] = ["/plugin.GRPCBroker/StartStream", "/plugin.GRPCStdio/StreamStdio"];
/// They need no configuration and leave nothing behind.
const STATELESS: [&str; 7] = [
    "CallFunction",
    "GetFunctions",
    "GetMetadata",
    "PrepareProviderConfig",
    "ValidateDataSourceConfig",
    "ValidateEphemeralResourceConfig",
    "ValidateResourceTypeConfig",
];
/// Each process takes over 100 MB until the command ends, whereas the tool ends each when it is done with it.
pub const MAX_CONFIGURATIONS: usize = 6;

pub struct Schemas {
    pub types: Narrowed,
    /// `None` if the provider knows of no identities.
    pub identities: Option<Bytes>,
}

pub struct Proxy {
    pub schemas: Arc<Schemas>,
    pub processes: Processes,
    /// The first way in which the command was served worse than the provider would have served it.
    pub shortfall: SetOnce<String>,
    pub configurations: AtomicUsize,
}

/// The process of one connection, from its first call that is not stateless.
type Own = OnceCell<Arc<Client>>;

impl Proxy {
    pub async fn serve(self: &Arc<Self>, listener: UnixListener) -> Infallible {
        let (mut connections, mut tool) = (JoinSet::new(), None);
        while let Ok((stream, _)) = listener.accept().await {
            // What the tool starts inherits the address, and must not act with the tool's environment.
            let peer = stream.peer_cred().ok().and_then(|peer| peer.pid());
            if *tool.get_or_insert(peer) == peer {
                connections.spawn(Arc::clone(self).converse(stream));
            } else {
                self.fall_short("a program that the tool started asked for it".to_owned());
            }
        }
        // The connections that there are must go on.
        drop(listener);
        self.fall_short("a connection could not be accepted".to_owned());
        pending().await
    }

    /// A connection that breaks is for the tool to report.
    async fn converse(self: Arc<Self>, stream: UnixStream) {
        let Ok(mut connection) = h2::server::handshake(stream).await else { return };
        let (own, mut calls) = (Arc::new(Own::new()), JoinSet::new());
        while let Some(Ok((request, mut respond))) = connection.accept().await {
            let (proxy, own) = (Arc::clone(&self), Arc::clone(&own));
            calls.spawn(async move {
                if proxy.reply(&own, request, &mut respond).await.is_err() {
                    let _ = grpc::refuse(&mut respond, grpc::UNAVAILABLE);
                }
            });
            while calls.try_join_next().is_some() {}
        }
    }

    async fn reply(
        &self,
        own: &Own,
        request: Request<RecvStream>,
        respond: &mut SendResponse<Bytes>,
    ) -> anyhow::Result<()> {
        let (head, mut body) = request.into_parts();
        let method = head.uri.path();
        if KEPT_OPEN.contains(&method) {
            poll_fn(|context| respond.poll_reset(context)).await?;
            return Ok(());
        }
        let Some(name) = method.strip_prefix(PROVIDER) else {
            return grpc::refuse(respond, grpc::UNIMPLEMENTED);
        };
        let framed = grpc::receive(&mut body).await?;
        if let Some(blank) = self.schemas.types.blank_in(grpc::message(&framed)) {
            self.fall_short(unforeseen(blank));
            return grpc::refuse(respond, grpc::UNAVAILABLE);
        }
        let process = match (method, own.get(), &self.schemas.identities) {
            (SCHEMAS, ..) => return grpc::answer(respond, &self.schemas.types.answer),
            (IDENTITIES, _, Some(identities)) => return grpc::answer(respond, identities),
            (IDENTITIES, _, None) => return grpc::refuse(respond, grpc::UNIMPLEMENTED),
            (_, Some(process), _) => Ok(Arc::clone(process)),
            // It has nothing to stop, and the shared process is not its to stop.
            _ if name == "Stop" => return grpc::answer(respond, &[]),
            _ if STATELESS.contains(&name) => self.processes.shared().await,
            _ => own.get_or_try_init(|| self.own_process()).await.cloned(),
        };
        let process = process.inspect_err(|error| self.fall_short(format!("it did not start: {error}")))?;
        process.forward(method, framed, respond).await
    }

    async fn own_process(&self) -> anyhow::Result<Arc<Client>> {
        if self.configurations.fetch_add(1, Ordering::Relaxed) == MAX_CONFIGURATIONS {
            self.fall_short(format!("it has more than {MAX_CONFIGURATIONS} configurations"));
        }
        self.processes.own().await
    }

    fn fall_short(&self, reason: String) {
        let _ = self.shortfall.set(reason);
    }
}

pub fn unforeseen(name: &str) -> String {
    format!("the type {name} was not foreseen")
}
