// Package vae trains variational autoencoders, removes their bias by SAGD, and measures their likelihood.
//
// A VAE maximises the ELBO, which is log p(x) minus the KL divergence from the encoder's q(z|x) to the true
// posterior, so its decoder is biased towards posteriors that the encoder can fit. [SAGD] draws z from the true
// posterior by Langevin dynamics, and so maximises log p(x) itself.
//
// A [Model] is made by [NewDense], or from Gorgonia graphs. [NewTrainer] fits it by one of four methods, and
// [Evaluate] estimates its log-likelihood. Weights are stored as safetensors files, which PyTorch also supports.
package vae
