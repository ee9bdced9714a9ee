//! The code generated from `proto/`.

pub mod chart {
    tonic::include_proto!("hapi.chart");
}

pub mod release {
    tonic::include_proto!("hapi.release");
}

pub mod services {
    pub mod tiller {
        tonic::include_proto!("hapi.services.tiller");
    }
}

pub use release::status::Code;
pub use services::tiller as rpc;
