//! The alert topic.

use aws_config::SdkConfig;

use crate::Error;

pub struct Topics(aws_sdk_sns::Client);

impl Topics {
    pub fn new(config: &SdkConfig) -> Self {
        Self(aws_sdk_sns::Client::new(config))
    }

    pub async fn publish(&self, topic: &str, subject: &str, body: &str) -> Result<(), Error> {
        let result = self.0.publish().topic_arn(topic).subject(subject).message(body).send().await;
        result.map(drop).map_err(|error| Error::sdk(format!("publish to {topic}"), &error))
    }
}
