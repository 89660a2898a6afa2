// Package deploy holds the kustomize manifests, and their test. See docs/deploying.md.
package deploy
