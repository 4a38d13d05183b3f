import timers from 'node:timers';

// Taken now, because a test may put fake ones in their place.
export const { clearInterval, clearTimeout, setInterval, setTimeout } = timers;
