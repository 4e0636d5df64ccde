"""The pass: derive when a loop works, solve for where, prove it, and rewrite the loop."""
