"""When a loop works, and which ranges may replace it."""
