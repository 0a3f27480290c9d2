// First run: tiletune model compile model.onnx --abi android-arm64 -o libs/model.aar
plugins {
    id("com.android.application") version "8.7.3"
    kotlin("android") version "2.1.0"
}

android {
    namespace = "example.tiletune"
    compileSdk = 35
    defaultConfig {
        minSdk = 21
        targetSdk = 35
    }
    kotlinOptions { jvmTarget = "1.8" }

    // So that the weights can be mapped where they lie.
    androidResources { noCompress += "weights" }
}

dependencies { implementation(files("libs/model.aar")) }
