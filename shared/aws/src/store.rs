//! Objects and documents in an S3 bucket.

use std::time::Duration;

use aws_config::{Region, SdkConfig};
use aws_sdk_s3::Client;
use aws_sdk_s3::operation::get_object::GetObjectOutput;
use aws_sdk_s3::operation::put_object::builders::PutObjectFluentBuilder;
use weir_core::format::Document;
use weir_core::protocol::Session;
use weir_core::settings::Settings;
use weir_core::{format, keys};

use crate::Error;

/// How often a write is tried when it keeps meeting other writers.
const RACES: u32 = 12;
/// Documents come from builds too, and must not exhaust a function's memory.
const MAX_DOCUMENT_BYTES: i64 = 64 << 20;

#[derive(Clone)]
pub struct Store {
    pub(crate) client: Client,
    pub(crate) bucket: String,
}

#[derive(Clone, Copy, Debug)]
pub enum Condition<'a> {
    Absent,
    Tag(&'a str),
}

impl<'a> Condition<'a> {
    /// That the object is still as it was read: with this ETag, or absent.
    pub fn unchanged(tag: Option<&'a str>) -> Self {
        tag.map_or(Self::Absent, Self::Tag)
    }

    fn guard(self, request: PutObjectFluentBuilder) -> PutObjectFluentBuilder {
        match self {
            Self::Absent => request.if_none_match("*"),
            Self::Tag(tag) => request.if_match(tag),
        }
    }
}

pub struct Stamp {
    pub tag: String,
    pub version: Option<String>,
    /// The key that S3 encrypted it with, unless that is S3's own.
    pub kms_key: Option<String>,
}

impl Store {
    pub fn new(config: &SdkConfig, bucket: impl Into<String>) -> Self {
        Self { client: Client::new(config), bucket: bucket.into() }
    }

    /// The installation's store, as the module names it to a function.
    pub fn of_function(config: &SdkConfig) -> Result<Self, Error> {
        Ok(Self::new(config, crate::variable("WEIR_STORE")?))
    }

    /// A bucket under one of the broker's sessions, in `region` or else the configured one.
    pub fn with_session(config: &SdkConfig, session: &Session, bucket: &str, region: Option<&str>) -> Self {
        let credentials = crate::roles::credentials(session);
        let mut builder = aws_sdk_s3::config::Builder::from(config).credentials_provider(credentials);
        if let Some(region) = region {
            builder = builder.region(Region::new(region.to_owned()));
        }
        Self { client: Client::from_conf(builder.build()), bucket: bucket.to_owned() }
    }

    pub fn bucket(&self) -> &str {
        &self.bucket
    }

    pub(crate) fn action(&self, verb: &str, key: &str) -> String {
        format!("{verb} s3://{}/{key}", self.bucket)
    }

    pub async fn get(&self, key: &str, version: Option<&str>) -> Result<Option<Vec<u8>>, Error> {
        Ok(self.fetch(key, version, i64::MAX).await?.map(|(bytes, _)| bytes))
    }

    /// An object of at most `limit` bytes, whose body is yet to be read.
    pub(crate) async fn open(
        &self,
        key: &str,
        version: Option<&str>,
        limit: i64,
    ) -> Result<Option<GetObjectOutput>, Error> {
        let request =
            self.client.get_object().bucket(&self.bucket).key(key).set_version_id(version.map(str::to_owned));
        match request.send().await.map_err(|error| Error::sdk(self.action("read", key), &error)) {
            Err(error) if matches!(error.code.as_deref(), Some("NoSuchKey" | "NoSuchVersion")) => Ok(None),
            Ok(object) if object.content_length.is_some_and(|length| length > limit) => {
                Err(Error::new(self.action("read", key), format!("it is larger than {} MiB", limit >> 20)))
            }
            result => result.map(Some),
        }
    }

    async fn fetch(
        &self,
        key: &str,
        version: Option<&str>,
        limit: i64,
    ) -> Result<Option<(Vec<u8>, String)>, Error> {
        let Some(mut object) = self.open(key, version, limit).await? else { return Ok(None) };
        // The SDK's `collect` would hold it twice, and copy it byte by byte.
        let mut body =
            Vec::with_capacity(object.content_length.and_then(|length| length.try_into().ok()).unwrap_or(0));
        let failed = |error| Error::caused(self.action("read", key), &error).transient();
        while let Some(part) = object.body.try_next().await.map_err(failed)? {
            body.extend_from_slice(&part);
        }
        Ok(Some((body, object.e_tag.unwrap_or_default())))
    }

    pub async fn stamp(&self, key: &str) -> Result<Option<Stamp>, Error> {
        let result = self.client.head_object().bucket(&self.bucket).key(key).send().await;
        match result.map_err(|error| Error::sdk(self.action("look at", key), &error)) {
            Ok(head) => Ok(Some(Stamp {
                tag: head.e_tag.unwrap_or_default(),
                version: head.version_id,
                kms_key: head.ssekms_key_id,
            })),
            Err(error) if error.status == Some(404) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub async fn put(&self, key: &str, bytes: Vec<u8>) -> Result<(), Error> {
        let request = self.client.put_object().bucket(&self.bucket).key(key).body(bytes.into());
        request.send().await.map(drop).map_err(|error| Error::sdk(self.action("write", key), &error))
    }

    /// Returns the new ETag, or `None` if the condition did not hold.
    pub async fn put_if(
        &self,
        key: &str,
        bytes: &[u8],
        condition: Condition<'_>,
    ) -> Result<Option<String>, Error> {
        if let Some(tag) = self.race(key, bytes, None, condition).await? {
            return Ok(Some(tag));
        }
        // When an answer is lost, the SDK's next attempt fails against its own first one.
        let stored = self.fetch(key, None, MAX_DOCUMENT_BYTES).await?;
        Ok(stored.filter(|(stored, _)| stored == bytes).map(|(_, tag)| tag))
    }

    /// The same for a caller that reads again after `None`, which may follow a write that landed.
    pub(crate) async fn race(
        &self,
        key: &str,
        bytes: &[u8],
        content_type: Option<&str>,
        condition: Condition<'_>,
    ) -> Result<Option<String>, Error> {
        for race in 0..RACES {
            let request = self.client.put_object().bucket(&self.bucket).key(key).body(bytes.to_vec().into());
            let request = condition.guard(request.set_content_type(content_type.map(str::to_owned)));
            match request.send().await.map_err(|error| Error::sdk(self.action("write", key), &error)) {
                Ok(written) => return Ok(Some(written.e_tag.unwrap_or_default())),
                Err(error) if error.status == Some(412) || error.code.as_deref() == Some("NoSuchKey") => {
                    return Ok(None);
                }
                // Another write was in flight, and may yet have failed.
                Err(error) if error.status == Some(409) => give_way(race).await,
                Err(error) => return Err(error),
            }
        }
        Err(self.contended(key))
    }

    fn contended(&self, key: &str) -> Error {
        Error::new(self.action("write", key), "other writers kept changing it").transient()
    }

    pub async fn delete(&self, key: &str) -> Result<(), Error> {
        let request = self.client.delete_object().bucket(&self.bucket).key(key);
        request.send().await.map(drop).map_err(|error| Error::sdk(self.action("delete", key), &error))
    }

    /// A document with its ETag.
    pub async fn read_tagged<T: Document>(&self, key: &str) -> Result<Option<(T, String)>, Error> {
        self.read_within(key, MAX_DOCUMENT_BYTES).await
    }

    /// The same, but one of more than `limit` bytes is an error.
    pub async fn read_within<T: Document>(
        &self,
        key: &str,
        limit: i64,
    ) -> Result<Option<(T, String)>, Error> {
        let Some((bytes, tag)) = self.fetch(key, None, limit).await? else { return Ok(None) };
        let document = format::decode(&bytes).map_err(|error| {
            let failed = Error::new(self.action("read", key), error.to_string());
            // An upgrade replaces the functions one by one, and the reader's turn may be yet to come.
            if matches!(error, format::FormatError::Newer(_)) { failed.transient() } else { failed }
        })?;
        Ok(Some((document, tag)))
    }

    pub async fn read<T: Document>(&self, key: &str) -> Result<Option<T>, Error> {
        Ok(self.read_tagged(key).await?.map(|(document, _)| document))
    }

    pub async fn require<T: Document>(&self, key: &str) -> Result<T, Error> {
        self.read(key).await?.ok_or_else(|| Error::new(self.action("read", key), "it does not exist"))
    }

    pub async fn settings(&self) -> Result<Settings, Error> {
        self.require(keys::SETTINGS).await
    }

    /// With the account sets' members, as the organization last gave them.
    pub async fn settings_with_accounts(&self) -> Result<Settings, Error> {
        self.add_accounts(self.settings().await?).await
    }

    /// The same, for settings that have been read already.
    pub async fn add_accounts(&self, mut settings: Settings) -> Result<Settings, Error> {
        if settings.asks_organization() {
            settings.learn_accounts(&self.read(keys::ACCOUNTS).await?.unwrap_or_default());
        }
        Ok(settings)
    }

    pub async fn write<T: Document>(&self, key: &str, document: &T) -> Result<(), Error> {
        self.put(key, format::encode(document)).await
    }

    /// Edits a document by conditional writes, starting again whenever another writer lands first.
    pub async fn update<T, R>(&self, key: &str, edit: impl Fn(&mut Option<T>) -> R) -> Result<R, Error>
    where
        T: Document + Clone + PartialEq,
    {
        for race in 0..RACES {
            let (before, tag) = self.read_tagged::<T>(key).await?.unzip();
            let mut document = before.clone();
            let result = edit(&mut document);
            let Some(changed) = document.filter(|document| Some(document) != before.as_ref()) else {
                return Ok(result);
            };
            let condition = Condition::unchanged(tag.as_deref());
            if self.race(key, &format::encode(&changed), None, condition).await?.is_some() {
                return Ok(result);
            }
            give_way(race).await;
        }
        Err(self.contended(key))
    }
}

/// Waits a random time that grows with each lost race, so that rivals spread out.
async fn give_way(race: u32) {
    let jitter = u64::from(uuid::Uuid::new_v4().as_bytes()[0]);
    tokio::time::sleep(Duration::from_millis(jitter * u64::from(race + 1) / 5)).await;
}
