//! gRPC over a Unix socket, with the messages left as bytes.

use std::future::poll_fn;
use std::path::Path;

use bytes::Bytes;
use h2::RecvStream;
use h2::client::{ResponseFuture, SendRequest};
use h2::server::SendResponse;
use http::{HeaderMap, HeaderValue, Request, Response};
use tokio::net::UnixStream;

const CONTENT_TYPE: &str = "application/grpc";
const STATUS: &str = "grpc-status";
const OK: &str = "0";
pub const UNIMPLEMENTED: &str = "12";
/// What the tools get from a provider that has died.
pub const UNAVAILABLE: &str = "14";
/// Before each message: whether it is compressed, and its length.
const PREFIX_BYTES: usize = 5;
/// The providers' own limit.
const MAX_MESSAGE_BYTES: usize = 256 << 20;
/// With the default, a large answer would wait for the reader at every 64 KiB.
const WINDOW_BYTES: u32 = 16 << 20;

pub struct Client(SendRequest<Bytes>);

impl Client {
    pub async fn connect(socket: &Path) -> anyhow::Result<Self> {
        let mut builder = h2::client::Builder::new();
        builder.initial_window_size(WINDOW_BYTES).initial_connection_window_size(WINDOW_BYTES);
        let (requests, connection) = builder.handshake(UnixStream::connect(socket).await?).await?;
        // It ends with the server, and each call reports its own failure.
        tokio::spawn(connection);
        Ok(Self(requests))
    }

    async fn send(&self, method: &str, framed: Bytes) -> anyhow::Result<ResponseFuture> {
        let request = Request::post(format!("http://provider{method}")).header("content-type", CONTENT_TYPE);
        let request = request.header("te", "trailers").body(())?;
        let (response, mut sending) = self.0.clone().ready().await?.send_request(request, false)?;
        sending.send_data(framed, true)?;
        Ok(response)
    }

    /// Calls a method with an empty message. `None` if the server does not implement it.
    pub async fn ask(&self, method: &str) -> anyhow::Result<Option<Bytes>> {
        let (head, mut body) = self.send(method, frame(&[])?).await?.await?.into_parts();
        let framed = receive(&mut body).await?;
        let ending = body.trailers().await?.unwrap_or(head.headers);
        match ending.get(STATUS).map(HeaderValue::to_str).transpose()? {
            Some(OK) => Ok(Some(framed.slice_ref(message(&framed)))),
            Some(UNIMPLEMENTED) => Ok(None),
            status => anyhow::bail!("{method} ended with the status {status:?}"),
        }
    }

    /// Throws away what a method streams, for as long as the server lives.
    pub async fn drain(&self, method: &str) -> anyhow::Result<()> {
        let response = self.send(method, frame(&[])?).await?;
        tokio::spawn(async {
            let mut body = response.await?.into_body();
            while chunk(&mut body).await?.is_some() {}
            Ok::<_, h2::Error>(())
        });
        Ok(())
    }

    /// Makes another client's call, and passes on the answer as it comes. A call that its client
    /// cancels is dropped, which cancels it at the server too.
    pub async fn forward(
        &self,
        method: &str,
        framed: Bytes,
        respond: &mut SendResponse<Bytes>,
    ) -> anyhow::Result<()> {
        let response = self.send(method, framed).await?;
        let (head, mut body) = tokio::select! {
            response = response => response?.into_parts(),
            _ = poll_fn(|context| respond.poll_reset(context)) => return Ok(()),
        };
        let is_only_status = head.headers.contains_key(STATUS);
        let mut sending = respond.send_response(Response::from_parts(head, ()), is_only_status)?;
        if is_only_status {
            return Ok(());
        }
        loop {
            tokio::select! {
                next = chunk(&mut body) => match next {
                    Ok(Some(bytes)) => sending.send_data(bytes, false)?,
                    _ => break,
                },
                _ = poll_fn(|context| sending.poll_reset(context)) => return Ok(()),
            }
        }
        let ending = body.trailers().await.ok().flatten();
        Ok(sending.send_trailers(ending.unwrap_or_else(|| status(UNAVAILABLE)))?)
    }
}

pub fn answer(respond: &mut SendResponse<Bytes>, message: &[u8]) -> anyhow::Result<()> {
    let head = Response::builder().header("content-type", CONTENT_TYPE).body(())?;
    let mut sending = respond.send_response(head, false)?;
    sending.send_data(frame(message)?, false)?;
    Ok(sending.send_trailers(status(OK))?)
}

pub fn refuse(respond: &mut SendResponse<Bytes>, code: &'static str) -> anyhow::Result<()> {
    let head = Response::builder().header("content-type", CONTENT_TYPE).header(STATUS, code);
    respond.send_response(head.body(())?, true)?;
    Ok(())
}

/// All that one side sends in a call, still in its frames.
pub async fn receive(body: &mut RecvStream) -> anyhow::Result<Bytes> {
    let mut received = Vec::new();
    while let Some(bytes) = chunk(body).await? {
        received.extend_from_slice(&bytes);
        anyhow::ensure!(message(&received).len() <= MAX_MESSAGE_BYTES, "a message is too large");
    }
    Ok(received.into())
}

pub fn message(framed: &[u8]) -> &[u8] {
    framed.get(PREFIX_BYTES..).unwrap_or_default()
}

async fn chunk(body: &mut RecvStream) -> Result<Option<Bytes>, h2::Error> {
    let bytes = body.data().await.transpose()?;
    body.flow_control().release_capacity(bytes.as_ref().map_or(0, Bytes::len))?;
    Ok(bytes)
}

fn status(code: &'static str) -> HeaderMap {
    HeaderMap::from_iter([(http::HeaderName::from_static(STATUS), HeaderValue::from_static(code))])
}

fn frame(message: &[u8]) -> anyhow::Result<Bytes> {
    Ok([&[0][..], &u32::try_from(message.len())?.to_be_bytes(), message].concat().into())
}
