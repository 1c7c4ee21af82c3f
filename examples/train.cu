// Linear regression. A sample is `features` inputs, followed by the value to predict.

// One thread for each sample.
__global__ void predict(float *errors, const float *batch, const float *weights, int features) {
    const float *sample = batch + threadIdx.x * (features + 1);
    float prediction = 0;
    for (int i = 0; i < features; i++) prediction += weights[i] * sample[i];
    errors[threadIdx.x] = prediction - sample[features];
}

// One thread for each weight.
__global__ void update(float *weights, const float *batch, const float *errors, int samples,
                       float rate) {
    float gradient = 0;
    const float *inputs = batch + threadIdx.x;
    for (int i = 0; i < samples; i++) gradient += errors[i] * inputs[i * (blockDim.x + 1)];
    weights[threadIdx.x] -= rate * gradient / samples;
}
